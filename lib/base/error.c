#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

PRINTF_LIKE(3, 0) static void set(struct error *err, int code, const char *format, va_list args)
{
	char text[sizeof(err->text)];

	vsnprintf(text, sizeof(text), format, args);
	memcpy(err->text, text, strlen(text) + 1);
	err->code = code;
	err->column = 0;
}

void error_set(struct error *err, int code, const char *format, ...)
{
	va_list args;

	if (!err)
		return;
	va_start(args, format);
	set(err, code, format, args);
	va_end(args);
}

void error_set_system(struct error *err, int code, const char *format, ...)
{
	char description[128];
	va_list args;

	if (!err)
		return;
	va_start(args, format);
	set(err, code, format, args);
	va_end(args);
	error_set(err, code, "%s: %s", err->text,
		  strerror_r(code, description, sizeof(description)));
}
