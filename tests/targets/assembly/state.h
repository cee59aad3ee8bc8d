/* What each architecture's state.c uses to fill a machine state. */
#pragma once

#include "../target.h"

#define ROUNDS 300
#define TEXT "a string that is longer than any one vector register is"

static inline void scramble(void *memory, size_t size)
{
	static uint64_t seed = 1;

	for (size_t i = 0; i < size; i++) {
		seed = seed * 6364136223846793005U + 1442695040888963407U;
		((uint8_t *)memory)[i] = (uint8_t)(seed >> 56);
	}
}
