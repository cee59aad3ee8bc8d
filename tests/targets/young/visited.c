/* The library of young.c. With RESOLVER, it runs code while the loader relocates it. */
#include <sched.h>

#include "../target.h"

long visit(long number);

__attribute__((noipa)) long visit(long number)
{
	__asm__ volatile("nop; nop; nop; nop; nop");
	return 3 * number + 1;
}

#ifdef RESOLVER
static void implementation(void)
{
}

/* By now the loader has relocated libc, and the pointers that this file needs. */
__attribute__((used)) static void (*resolve(void))(void)
{
	if (RESOLVER)
		visit(7);
	else
		sched_yield();
	return implementation;
}

__attribute__((ifunc("resolve"), visibility("hidden"))) void chosen(void);

__attribute__((constructor)) static void construct(void)
{
	chosen();
}
#endif
