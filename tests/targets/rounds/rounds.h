/* A program that only has work() gets its main() from driver.c, built as a library. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One round. Each runs the same instructions and gives the same result, in whichever thread. */
uint64_t work(void);

#ifdef __cplusplus
}
#endif

/* Inlined at -O0 too, so that no two functions of a program have one name. */
static inline __attribute__((always_inline)) uint64_t fold(uint64_t sum, uint64_t value)
{
	return (sum ^ value ^ sum >> 29) * 0x100000001b3;
}
