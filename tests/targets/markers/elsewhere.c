/* A second file, which shares semaphores with kinds.c and has markers of sys/sdt.h too. */
#include <sys/sdt.h>

#ifdef __clang__ /* of the macros in sys/sdt.h */
#pragma clang diagnostic ignored "-Wgnu-zero-variadic-macro-arguments"
#endif

#include "kinds.h"

/* The same instructions, which --icf would like to merge. */
__attribute__((noinline)) static void left(void)
{
	SDT_PROBE(kinds, left);
}

__attribute__((noinline)) static void right(void)
{
	SDT_PROBE(kinds, right);
}

void fire_elsewhere(void)
{
	left();
	right();
	STAP_PROBE(kinds, foreign);
	SDT_SHARED_PROBE(kinds, pair, end, 2);
	in_header(2);
}

/* --gc-sections would like to drop this. */
void never_called(int n)
{
	SDT_GUARDED_PROBE(kinds, unused, n);
}
