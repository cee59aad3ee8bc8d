/* Calls functions of glibc's that end in a tail call, and prints what each has returned. */
#include <math.h>

#include "../target.h"

int main(void)
{
	for (int i = 1; i <= 100; i++) {
		void *zeroes = calloc(1, 200 + i), *copy = strdup("hello");

		say("%lu %lu %.17g", (unsigned long)zeroes, (unsigned long)copy, log(i + 0.5));
	}
	return 0;
}
