#include "base/check.h"

#include <stdarg.h>
#include <stdio.h>

void check_failed(struct error *failure, const char *function, const char *format, ...)
{
	char found[256];
	va_list args;

	if (failure->code)
		return;
	va_start(args, format);
	vsnprintf(found, sizeof(found), format, args);
	va_end(args);
	error_set(
		failure, ENOTRECOVERABLE,
		"an internal check failed in %s(): %s. This is a bug in libsdtrace; please report "
		"it, with the log that SDTRACE_DEBUG_LOG=FILE writes",
		function, found);
}
