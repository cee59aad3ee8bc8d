/* Taking values apart and putting them together, in a site's program. All is little-endian. */
#pragma once

#include "ir/builder.h"

#define WORD_BITS 64

/* A run of bits in a value. */
struct bit_range {
	uint64_t start;
	uint64_t count;
};

static inline struct bit_range bits_of_bytes(uint64_t offset, uint64_t size)
{
	return (struct bit_range){offset * 8, size * 8};
}

/* The bits that both have. The count is 0 if there are none. */
struct bit_range bits_in_both(struct bit_range a, struct bit_range b);

/* The next two give at most a word, zero-extended. */
ir_ref bits_extract(struct ir *ir, ir_ref word, struct bit_range bits);

/* It reads no byte that has none of the bits, since that one might be on another page. */
ir_ref bits_load(struct ir *ir, ir_ref address, struct bit_range bits);

/* Adds zero-extended bits to `whole`, which is IR_NONE at first. */
ir_ref bits_insert(struct ir *ir, ir_ref whole, ir_ref part, uint64_t start);
