/* What /proc/TID/stat has and the status file lacks. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* By their numbers in proc(5). */
enum stat_field {
	STAT_FLAGS = 9,
	STAT_STACK_START = 28,
	STAT_PROCESSOR = 39,
	STAT_EXIT_CODE = 52,
};

/*
 * Returns the letter of the thread's state, or 0 and leaves *out alone. To those who may not trace
 * the thread, the kernel shows addresses and the exit code as 0.
 */
char stat_read(pid_t tid, enum stat_field field, uint64_t *out);

/* Returns only the letter of the thread's state, or 0. */
char stat_state(pid_t tid);

/* Whether the thread is there, and has not begun to exit. */
bool thread_lives_on(pid_t tid);
