/*
 * Copying a string or bytes into a payload. A thread reads its own memory and the monitor reads
 * another process's, so each brings its way to copy within one page. The rest is here.
 */
#pragma once

#include "runtime/freestanding.h"

enum piece_end {
	PIECE_WHOLE,
	PIECE_AT_NUL,
	PIECE_UNREADABLE,
};

/*
 * Copies *size bytes that lie in one page, or fewer if a string ends or memory is not readable, and
 * sets *size to their count. It may write up to seven bytes more than it was asked for.
 */
typedef enum piece_end piece_copier(const void *context, uint64_t runtime_address, uint8_t *out,
				    uint64_t *size, bool is_string);

struct data_source {
	piece_copier *copy_piece;
	const void *context;
	const uint64_t *string_size; /* the most bytes that the reader shows */
};

/*
 * Copies at most `limit` bytes to `out`, and sets *result to their count. The first `count` are
 * there already. If memory is not readable, it returns false and *result is the address. It goes
 * page by page, so that a short string costs no more than its own pages.
 */
INLINED bool data_field_copy(struct data_source source, bool is_string, uint64_t runtime_address,
			     uint64_t limit, uint8_t *out, uint64_t count, uint64_t *result)
{
	while (count < limit) {
		uint64_t at = runtime_address + count;
		uint64_t size = lesser(limit - count, rest_of_page(at));
		enum piece_end end =
			source.copy_piece(source.context, at, out + count, &size, is_string);

		count += size;
		if (end == PIECE_AT_NUL)
			break;
		if (end == PIECE_UNREADABLE) {
			if (count < *source.string_size) {
				*result = runtime_address + count;
				return false;
			}
			/* The byte past the longest string only shows that the string is cut. */
			count = limit;
		}
	}
	*result = count;
	return true;
}

/* The words that a data field takes: one for its count of bytes, and then those bytes. */
INLINED uint64_t data_field_words(uint64_t count)
{
	return 1 + (count + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}
