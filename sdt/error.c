#include <stdarg.h>
#include <stdio.h>

#include "sdt/internal.h"

int sdt_fail(struct sdt_error *err, int code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(err->text, sizeof(err->text), format, arguments);
	va_end(arguments);
	return -code;
}
