/* A second file, so that LTO has functions to rename and a linker has some to fold. */
#include "tally.h"

KEPT __attribute__((cold)) long rare(long n)
{
	sink += n;
	return n ^ 0x55;
}

/* The linker is told to put this section out of a branch's reach. */
#ifdef FAR
__attribute__((section(".far")))
#endif
KEPT long
leaf(long n)
{
	sink += n;
	return n * 7;
}

static KEPT long namesake(long n)
{
	if (n % 4 == 3)
		return CALL(rare, n + 2000) + 2;
	sink ^= n;
	return n + 20;
}

static KEPT long promoted(long n)
{
	sink -= n;
	return n * n;
}

/* These two are for LTO to inline into the other file, which then calls the static ones. */
long call_namesake(long n)
{
	return CALL(namesake, n);
}

long from_other_file(long n)
{
	return CALL(promoted, n);
}

KEPT long twin_far(long n) TWIN_BODY(37)
