/*
 * Turning the cycle counter into CLOCK_MONOTONIC. The two are read together at each round, and a
 * record's time lies on the line through that reading and an older one. So the clock's slewing is
 * followed, and there is no calibration to wait for.
 */
#pragma once

#include "base/util.h"

struct clock_reading {
	uint64_t ticks;
	uint64_t ns;
};

struct clock {
	bool use_counter;
	struct clock_reading base, next_base, now;
	uint64_t ns_per_tick; /* times 2 to the 32 */
};

void clock_init(struct clock *clock, bool use_counter);
void clock_update(struct clock *clock);

/* The time now, in the unit of records. */
uint64_t clock_ticks(const struct clock *clock);

/* Turns ticks into nanoseconds. The result is never later than the last update. */
static inline uint64_t clock_convert(const struct clock *clock, uint64_t ticks)
{
	uint64_t ticks_ago = clock->now.ticks - ticks;
	/* The shift makes the product's high word the result. Over 2^32 ticks ago is rare. */
	uint64_t ago = (uint64_t)((unsigned __int128)(ticks_ago << 32) * clock->ns_per_tick >> 64);

	if (unlikely(ticks_ago >> 32)) {
		if ((int64_t)ticks_ago < 0)
			return clock->now.ns;
		if (__builtin_add_overflow(
			    ago, (unsigned __int128)(ticks_ago >> 32) * clock->ns_per_tick, &ago))
			return 0;
	}
	return likely(ago < clock->now.ns) ? clock->now.ns - ago : 0;
}
