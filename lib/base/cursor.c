#include "base/cursor.h"

#include <string.h>

const void *cursor_take(struct cursor *cursor, size_t size)
{
	const uint8_t *start = cursor->at;

	if (cursor->failed || size > cursor_left(cursor)) {
		cursor->failed = true;
		cursor->at = cursor->end;
		return NULL;
	}
	if (size)
		cursor->at += size;
	return start;
}

struct cursor cursor_take_part(struct cursor *cursor, size_t size)
{
	const void *start = cursor_take(cursor, size);

	return cursor->failed ? *cursor : cursor_over(start, size, cursor->big_endian);
}

uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor_take(cursor, size);
	uint64_t value = 0;

	for (size_t i = 0; bytes && i < size; i++)
		value = value << 8 | bytes[cursor->big_endian ? i : size - 1 - i];
	return value;
}

int64_t cursor_signed(struct cursor *cursor, size_t size)
{
	return (int64_t)extend(cursor_unsigned(cursor, size), size, true);
}

static uint64_t leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0, byte;
	size_t shift = 0;

	do {
		byte = cursor_unsigned(cursor, 1);
		if (shift < 64)
			value |= (byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80);
	if (is_signed && shift < 64 && (byte & 0x40))
		value |= ~UINT64_C(0) << shift;
	return cursor->failed ? 0 : value;
}

uint64_t cursor_uleb128(struct cursor *cursor)
{
	return leb128(cursor, false);
}

int64_t cursor_sleb128(struct cursor *cursor)
{
	return (int64_t)leb128(cursor, true);
}

const char *cursor_string(struct cursor *cursor)
{
	size_t left = cursor_left(cursor);

	return cursor_take(cursor, (left ? strnlen((const char *)cursor->at, left) : 0) + 1);
}
