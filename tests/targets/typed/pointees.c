/* Pointers to scalars of each size. What lies behind each scalar is not zero. */
#include <stdbool.h>

#include "tell.h"

/* clang-format off */
enum level { LOW = -2 };
typedef const volatile int number;
struct pair { int a, b; };
/* clang-format on */

short table[4] = {-5, 1, 1, 1};

KEEP int *take(number *p, unsigned char *byte, short *half, bool *flag, enum level *level,
	       float *single, double *real, int **twice, char **names, char *cursor, void *any,
	       struct pair *pair, long double *wide)
{
	sink = p && byte && half && flag && level && single && real && twice && names && cursor &&
	       any && pair && wide;
	return *twice;
}

int main(void)
{
	int v[4] = {13, 1, 2, 3}, *pointer = v;
	char *names[] = {"first"};

	printf("%p\n", (void *)pointer);
	return take(v, (unsigned char[8]){200, 1}, (short[4]){-3, 1}, (bool[8]){true, true},
		    (enum level[2]){LOW, LOW}, (float[2]){1.5F, 1}, &(double){-2.25}, &pointer,
		    names, (char *)names, v, &(struct pair){13, 1}, &(long double){1}) != v;
}
