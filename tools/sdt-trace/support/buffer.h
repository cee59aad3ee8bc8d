/*
 * Text that is being put together: a vector of base/vec.h whose additions cannot fail. All zeroes
 * is an empty buffer, and vec_free() frees one.
 */
#pragma once

#include "common/put.h"
#include "sdt-trace/support/tool.h"

struct buffer {
	char *items;
	size_t count;
	size_t capacity;
};

void buffer_grow(struct buffer *buffer, size_t extra);
void buffer_print(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Returns the end, with room for `extra` bytes. Write there, and pass the new end to the commit. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
	if (buffer->capacity - buffer->count <= extra)
		buffer_grow(buffer, extra);
	return buffer->items + buffer->count;
}

static inline void buffer_commit(struct buffer *buffer, const char *end)
{
	buffer->count = (size_t)(end - buffer->items);
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	buffer_commit(buffer, put_bytes(buffer_reserve(buffer, size), data, size));
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_unsigned(struct buffer *buffer, uint64_t value)
{
	buffer_commit(buffer, put_unsigned(buffer_reserve(buffer, PUT_NUMBER_MAX), value));
}
