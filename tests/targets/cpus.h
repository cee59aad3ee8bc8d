/* Moving a thread round the CPUs that the process may use. */
#pragma once

#include <pthread.h>
#include <sched.h>

#include "target.h"

struct tour {
	cpu_set_t allowed;
	size_t cpu;
};

static inline struct tour tour_begin(void)
{
	struct tour tour = {.cpu = 0};

	CHECK(sched_getaffinity(0, sizeof(tour.allowed), &tour.allowed) == 0);
	return tour;
}

static inline void tour_move(struct tour *tour, pthread_t thread)
{
	cpu_set_t one;

	do
		tour->cpu = (tour->cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(tour->cpu, &tour->allowed));
	CPU_ZERO(&one);
	CPU_SET(tour->cpu, &one);
	CHECK(pthread_setaffinity_np(thread, sizeof(one), &one) == 0);
}
