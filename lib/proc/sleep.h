/*
 * How long a thread has slept. The scheduler notes when each thread last ran, and /proc shows that
 * until the thread runs again. So take a sample before waking it, and read the sample afterwards.
 */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* A zeroed sample means that /proc had nothing to show. */
struct sleep_sample {
	uint64_t last_ran;    /* by the scheduler's clock on that CPU; 0 if it has moved since */
	uint64_t last_queued; /* when it last left a run queue, by the clock of its load average */
	uint64_t sleeps;      /* how often it had given up the processor */
	int cpu;
};

/* The number of the system call that the thread sleeps in, -1 for none, or 0 if /proc hides it. */
int64_t sleep_system_call(pid_t tid);

void sleep_sample(pid_t tid, struct sleep_sample *out);

/*
 * Finds when the sampled sleep began, by CLOCK_MONOTONIC. The thread must be stopped. Returns false
 * if it has given up the processor more than once since the sample, for then it may be in another
 * sleep.
 */
bool sleep_began(pid_t tid, const struct sleep_sample *sample, uint64_t *out);
