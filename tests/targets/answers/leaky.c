/* Leaks every tenth small block and no large one, as fast as it can. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FILLED(size)                                      \
	({                                                \
		void *block = malloc(size);               \
		memset(block, round, size);               \
		asm volatile("" ::"r"(block) : "memory"); \
		block;                                    \
	})

__attribute__((noinline)) void *leaky(int round)
{
	return FILLED(100);
}

__attribute__((noinline)) void *fine(int round)
{
	return FILLED(5000);
}

int main(int argc, char **argv)
{
	int rounds = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;

	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the leak is the point */
	for (int round = 0; round < rounds; round++) {
		void *small = leaky(round), *large = fine(round);

		if (round % 10)
			free(small);
		free(large);
	}
	puts("done");
	return 0;
}
