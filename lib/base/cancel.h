/* A request to give up long work, which may come from any thread or from a signal handler. */
#pragma once

#include "base/error.h"

/* All zeroes can be requested. */
struct cancel {
	int state;
};

enum {
	CANCEL_POSSIBLE,
	CANCEL_REQUESTED,
	CANCEL_OVER,
};

static inline void cancel_request(struct cancel *cancel)
{
	int possible = CANCEL_POSSIBLE;

	__atomic_compare_exchange_n(&cancel->state, &possible, CANCEL_REQUESTED, false,
				    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

/* Accepts NULL, for work that cannot be cancelled. */
static inline bool cancel_is_requested(const struct cancel *cancel)
{
	return cancel && __atomic_load_n(&cancel->state, __ATOMIC_RELAXED) == CANCEL_REQUESTED;
}

static inline int cancel_check(const struct cancel *cancel, struct error *err)
{
	return cancel_is_requested(cancel) ? fail(err, ECANCELED, "the start was cancelled") : 0;
}

/* Requests have no effect from now on. Returns whether there was one. */
static inline bool cancel_end(struct cancel *cancel)
{
	return __atomic_exchange_n(&cancel->state, CANCEL_OVER, __ATOMIC_RELAXED) ==
	       CANCEL_REQUESTED;
}
