/* Fires a marker over a grid of awkward values, and prints each set for the test to judge. */
#include <inttypes.h>
#include <math.h>

#include "target.h"

MARKER(grid);
MARKER(flood);

static const int64_t signed_values[] = {INT64_MIN, -4096, -1, 0, 1, 7, INT64_MAX};
static const uint64_t unsigned_values[] = {0, 1, 7, UINT64_C(1) << 63, UINT64_MAX};
static const char *const texts[] = {"", "SELECT 1", "SELECT", "select 1", "a\"b\\c", "größe", NULL};
static const double floats[] = {-1.5, 0, 7, 1e300, NAN};

NOINLINE long work(long number);

NOINLINE long work(long number)
{
	__asm__ volatile("" : "+r"(number));
	return 3 * number;
}

static void grid(void)
{
	int index = 0;

	for (size_t i = 0; i < COUNT_OF(signed_values); i++) {
		for (size_t j = 0; j < COUNT_OF(unsigned_values); j++, index++) {
			const char *text = texts[(size_t)index % COUNT_OF(texts)];
			const int64_t *pointer = index % 3 ? &signed_values[i] : NULL;
			double real = floats[(i + j) % COUNT_OF(floats)];

			/* Unmapped, and too high for a trampoline to refuse without a fault. */
			if (index % 6 == 3)
				pointer = (const int64_t *)0x10000;
			say("%d|%" PRId64 "|%" PRIu64 "|%s|%g|%d", index, signed_values[i],
			    unsigned_values[j], text ? text : "NULL", real, index % 3 != 0);
			FIRE(grid, index, signed_values[i], unsigned_values[j], text, real,
			     pointer);
		}
	}
}

static void flood(void)
{
	for (long i = 0; i < SCALED(20000); i++)
		FIRE(flood, i);
}

static void calls(void)
{
	for (long i = 0; i < 10; i++)
		CHECK(work(i) == 3 * i);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"grid", grid}, {"flood", flood}, {"calls", calls}};

	return run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);
}
