/* An IFUNC with two implementations. CHOICE says which one the resolver finds that it wants. */
#include "journal.h"

#ifndef CHOICE
#define CHOICE 0
#endif

static volatile int choice = CHOICE;

static PROBED long doubled(long n)
{
	return 2 * n;
}

static PROBED long negated(long n)
{
	return -n;
}

static UNUSED long (*resolve(void))(long)
{
	return choice ? negated : doubled;
}

long traced_pick(long n) __attribute__((ifunc("resolve")));

long call_the_other(long n)
{
	return choice ? doubled(n) : negated(n);
}
