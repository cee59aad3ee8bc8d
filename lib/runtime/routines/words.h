/* Looking for a string's end, eight bytes at a time. */
#pragma once

#include "runtime/freestanding.h"

#define LOW_BITS UINT64_C(0x0101010101010101)
#define HIGH_BITS UINT64_C(0x8080808080808080)

/* The result is 0 if the word has no NUL, and otherwise its lowest bit is in the first one. */
INLINED uint64_t find_nul(uint64_t word)
{
	return (word - LOW_BITS) & ~word & HIGH_BITS;
}

INLINED uint64_t bytes_before(uint64_t nul)
{
	return (unsigned int)__builtin_ctzll(nul) / 8;
}
