/* A length of a thread's time, and the hits that lie within it and have made it longer. */
#pragma once

#include "sdtrace.h"
#include "shm/ring_reader.h"

/* A hit is stamped in its midst, so half of it lies before its time and half after. */
struct effort {
	uint64_t time;
	uint64_t half_hits[HIT_MECHANISMS];
};

static inline bool effort_counts(enum sdtrace_mechanism mechanism)
{
	return mechanism >= SDTRACE_SITE_JUMP && mechanism <= SDTRACE_SITE_UPROBE;
}

static inline void effort_add_half_hit(struct effort *effort, enum sdtrace_mechanism mechanism)
{
	if (effort_counts(mechanism))
		effort->half_hits[mechanism - SDTRACE_SITE_JUMP]++;
}

/* Adds what has passed between two readings of a running total, if anything has. */
static inline void effort_add_between(struct effort *effort, const struct effort *earlier,
				      const struct effort *later)
{
	effort->time += later->time - MIN(earlier->time, later->time);
	for (size_t i = 0; i < HIT_MECHANISMS; i++)
		effort->half_hits[i] +=
			later->half_hits[i] - MIN(earlier->half_hits[i], later->half_hits[i]);
}

static inline void effort_add(struct effort *effort, const struct effort *more)
{
	effort_add_between(effort, &(struct effort){0}, more);
}
