#include "arch/counter.h"

/* The architecture has one counter for all CPUs, and the kernel emulates it where it is faulty. */
bool counter_is_usable(void)
{
	return true;
}

uint64_t counter_read(void)
{
	uint64_t ticks;

	__asm__ volatile("isb\n\tmrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
	return ticks;
}
