#include "buffer.h"

#include <stdarg.h>
#include <stdlib.h>

void buffer_grow(struct buffer *buffer, size_t extra)
{
	buffer->capacity = 2 * (buffer->size + extra) + 1;
	buffer->data = resize(buffer->data, buffer->capacity, 1);
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){0};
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
	buffer->size += size;
}
