/*
 * A program with one plain marker and one guarded by a semaphore. Every backend counts both alike:
 *
 *	cc -O2 -I. -o tick examples/tick.c
 *	sdt-trace --count 'tick:*' -- ./tick 1000
 */
#include <sdt/sdt.h>
#include <stdio.h>
#include <stdlib.h>

static long descriptions;

/* Too costly to do for nobody. */
static const char *describe(long round)
{
	static char text[32];

	descriptions++;
	snprintf(text, sizeof(text), "round %ld", round);
	return text;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;

	for (long round = 0; round < rounds; round++) {
		SDT_PROBE(tick, plain, round);
		SDT_GUARDED_PROBE(tick, guarded, round, describe(round));
	}
	printf("%ld rounds, %ld described\n", rounds, descriptions);
	return 0;
}
