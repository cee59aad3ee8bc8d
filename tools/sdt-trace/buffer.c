#include "buffer.h"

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
