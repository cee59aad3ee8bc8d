#include "sdt-trace/support/buffer.h"

#include <stdarg.h>

void buffer_grow(struct buffer *buffer, size_t extra)
{
	exit_unless(vec_reserve(buffer, extra + 1));
}

void buffer_print(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);

	va_start(arguments, format);
	vsnprintf(buffer_reserve(buffer, size), size + 1, format, arguments);
	va_end(arguments);
	buffer->count += size;
}
