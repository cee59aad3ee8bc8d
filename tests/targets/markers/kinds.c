/* Every kind of argument and marker of <sdt/sdt.h>. This is both C99 and C++11. */
#include <sdt/sdt.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "kinds.h"

enum direction {
	DOWN = -3,
	UP = 3
};

struct flags {
	signed int low : 5;
	unsigned int high : 20;
};

/* The compiler cannot know that this is 1. */
static volatile int unknown = 1;
static long table[4] = {10, 11, 12, 13};
static int evaluations;

static int evaluate(void)
{
	return ++evaluations;
}

static void counts(int n)
{
	SDT_PROBE(kinds, count0);
	SDT_PROBE(kinds, count1, n);
	SDT_PROBE(kinds, count2, n, n + 1);
	SDT_PROBE(kinds, count3, n, n + 1, n + 2);
	SDT_PROBE(kinds, count7, n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6);
	SDT_GUARDED_PROBE(kinds, count12, n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7, n + 8,
			  n + 9, n + 10, n + 11);
}

static void types(int n)
{
	struct flags flags = {-7, 1000000};
	enum direction direction = n == 1 ? DOWN : UP;
	bool truth = n == 1;

	SDT_PROBE(kinds, integers, (int8_t)-n, (uint8_t)-n, (int16_t)-n, (uint16_t)-n, (int32_t)-n,
		  (uint32_t)-n, (int64_t)-n, (uint64_t)-n);
	SDT_PROBE(kinds, constants, (int8_t)-1, (uint8_t)255, -5, 4000000000U, INT64_MIN + 1, 0);
	SDT_PROBE(kinds, floats, (float)n / 4, -1.5 * n, (long double)n / 8, 2.5, 0.5F);
	SDT_PROBE(kinds, others, flags.low, flags.high, direction, truth, table[n], unknown);
}

/* Only the tracer reads the buffer, so an optimiser would gladly drop the stores. */
static void strings(void)
{
	char buffer[8];

	memcpy(buffer, "first", sizeof("first"));
	SDT_PROBE(kinds, text, buffer);
	memcpy(buffer, "second", sizeof("second"));
	SDT_GUARDED_PROBE(kinds, text, buffer);
	memcpy(buffer, "third", sizeof("third"));
	SDT_PROBE(kinds, text, "literal");
}

void fire_kinds(void)
{
	counts(unknown);
	types(unknown);
	strings();
	if (unknown)
		SDT_PROBE(kinds, order, evaluate(), evaluate());
	else
		SDT_GUARDED_PROBE(kinds, never);
	SDT_GUARDED_PROBE(kinds, lazy, evaluate());
	SDT_SHARED_PROBE(kinds, pair, begin, 1);
	in_header(1);
	printf("evaluated %d lazy %d pair %d\n", evaluations, SDT_ENABLED(kinds, lazy),
	       SDT_ENABLED(kinds, pair));
	fire_elsewhere();
}
