/* The routine that reads the time where the processor's counter cannot be used. */
#include <linux/time.h>

#include "runtime/routines/routine.h"

/* Puts the nanoseconds of CLOCK_MONOTONIC in `last`. */
ROUTINE(read_clock)
{
	struct __kernel_timespec now = {0};

	system_call(__NR_clock_gettime, CLOCK_MONOTONIC, (uintptr_t)&now, 0, 0);
	call->last = (uint64_t)(now.tv_sec * 1000000000 + now.tv_nsec);
	return true;
}
