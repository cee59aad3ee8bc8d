/* The kernel stamps records in nanoseconds, but beside the monitor the session takes ticks. */
#pragma once

#include "backend/backend.h"

struct tick_clock {
	struct session *session;
	struct tick_scale scale;
	uint64_t latest_ns, latest_ticks; /* of the times that have been converted */
};

/* Call it before each batch of conversions. */
static inline void ticks_refresh(struct tick_clock *clock)
{
	if (clock->session->settings.use_counter)
		clock->scale = clock->session->read_scale(clock->session);
}

static inline uint64_t ticks_at(struct tick_clock *clock, uint64_t ns)
{
	const struct tick_scale *scale = &clock->scale;

	if (!clock->session->settings.use_counter)
		return ns;

	__int128 ahead = (__int128)(int64_t)(ns - scale->ns) * scale->ticks_per_ns;
	uint64_t ticks = scale->ticks + (uint64_t)(ahead / (INT64_C(1) << 32));

	/* Two scales differ a little, which must not put a hit before the mapping of its code. */
	if (ns < clock->latest_ns)
		return MIN(ticks, clock->latest_ticks);
	clock->latest_ns = ns;
	return clock->latest_ticks = MAX(ticks, clock->latest_ticks);
}
