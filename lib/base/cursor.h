/*
 * Bounds-checked reading of bytes that nobody vouches for. A read past the end gives zero or NULL
 * and sets `failed` for good, so a parser checks once, after a group of reads.
 */
#pragma once

#include "base/util.h"

struct cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool big_endian;
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size, bool big_endian)
{
	const uint8_t *start = data;

	return (struct cursor){start, size ? start + size : start, big_endian, false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

/* Steps over `size` bytes and returns where they start. */
const void *cursor_take(struct cursor *cursor, size_t size);

/*
 * Like cursor_take(), but returns a cursor over those bytes alone. That cursor has failed if they
 * are not there.
 */
struct cursor cursor_take_part(struct cursor *cursor, size_t size);
/* An integer of 1 to 8 bytes. */
uint64_t cursor_unsigned(struct cursor *cursor, size_t size);
int64_t cursor_signed(struct cursor *cursor, size_t size);

/* An item of a table of such integers; 0 if it has none at that index. */
static inline uint64_t cursor_item(struct cursor table, uint64_t index, size_t size)
{
	return index < cursor_left(&table) / size && cursor_take(&table, (size_t)index * size)
		       ? cursor_unsigned(&table, size)
		       : 0;
}

uint64_t cursor_uleb128(struct cursor *cursor);
int64_t cursor_sleb128(struct cursor *cursor);

/* A string whose NUL lies within the bounds. */
const char *cursor_string(struct cursor *cursor);

/* Keeps the low `size` bytes of a value, and extends them with their sign or with zeroes. */
static inline uint64_t extend(uint64_t value, size_t size, bool is_signed)
{
	if (size == 0 || size >= sizeof(value))
		return value;

	uint64_t sign = UINT64_C(1) << (size * 8 - 1);

	value &= sign * 2 - 1;
	return is_signed ? (value ^ sign) - sign : value;
}
