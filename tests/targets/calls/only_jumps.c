/* Functions that are nothing but a tail call. Build it with optimisation. */
#include "journal.h"

static volatile long sink;

PROBED long inner(long n)
{
	return sink = n + 1;
}

PROBED long outer(long n)
{
	return inner(n);
}

static long (*volatile pointer)(long n) = inner;

PROBED void by_pointer(long n)
{
	pointer(n);
}

int main(int argc, char **argv)
{
	(void)argv;
	if (argc > 1)
		by_pointer(3);
	else
		sink = outer(1);
	return inner(5) != 6;
}
