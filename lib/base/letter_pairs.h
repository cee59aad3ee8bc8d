/*
 * The pairs of neighbouring characters in a text, hashed to 128 bits. A text that holds a word has
 * all its pairs, so comparing those rules out most texts at a fraction of the cost of strstr().
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct letter_pairs {
	uint64_t bits[2];
};

static inline void letter_pairs_add(struct letter_pairs *pairs, const char *text)
{
	for (; text[0] && text[1]; text++) {
		uint32_t pair = (uint32_t)(uint8_t)text[0] << 8 | (uint8_t)text[1];
		uint32_t bit = pair * UINT32_C(0x9e3779b1) >> 25;

		pairs->bits[bit / 64] |= UINT64_C(1) << bit % 64;
	}
}

static inline bool letter_pairs_have(struct letter_pairs all, struct letter_pairs some)
{
	return !(some.bits[0] & ~all.bits[0]) && !(some.bits[1] & ~all.bits[1]);
}
