/*
 * Which open spans and blocks a lost hit could have ended. A loss has no exact time, so it casts
 * doubt on all of its process that began before the reader learnt of it.
 */
#pragma once

#include <sys/types.h>

#include "base/map.h"

/* All zeroes is no doubt. */
struct doubts {
	struct map until; /* a time, by pid */
	uint64_t all_until;
};

/* A pid of 0 stands for all processes. So does any other, if memory runs out. */
static inline void doubts_add(struct doubts *doubts, pid_t pid)
{
	uint64_t now = monotonic_ns();

	if (!pid || !map_put_index(&doubts->until, (uint64_t)pid, now))
		doubts->all_until = now;
}

static inline uint64_t doubts_until(const struct doubts *doubts, pid_t pid)
{
	size_t until = 0;

	map_get_index(&doubts->until, (uint64_t)pid, &until);
	return MAX(until, doubts->all_until);
}
