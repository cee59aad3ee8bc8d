/*
 * The *horizon* is the time up to which a round may deliver events. A thread commits a hit before
 * it can cause anything, and the effect is stamped later still. So if the clock is read first and
 * the rings are looked at afterwards, every hit stamped by that reading has all its causes in
 * sight. A later hit has to wait for the next round, since its cause may be in a ring that was
 * looked at too early.
 */
#pragma once

#include "backend/backend.h"
#include "consume/clock.h"

/* Processors' counters agree far better than this. */
#define HORIZON_SKEW_TICKS (UINT64_C(1) << 16)

/*
 * Takes what the backend has to say, and returns the ticks up to which that is everything. `last`
 * is the previous result. The rings must be looked at afterwards.
 */
uint64_t horizon_poll(struct session *session, const struct clock *clock, uint64_t last);

/* A stamp from the future cannot be real, and waiting for it would stall its ring. */
static inline bool is_beyond_horizon(uint64_t horizon, const struct clock *clock, uint64_t ticks)
{
	return unlikely(ticks > horizon) && ticks <= clock->now.ticks + HORIZON_SKEW_TICKS;
}
