/*
 * One stream of events out of all rings and notices. It goes in rounds: take the notices that have
 * come, then see how far each ring is written, and deliver that much in order of time. A process's
 * hits are thus always in hand before the notice of its exit.
 */
#pragma once

#include "backend/backend.h"
#include "tracer/calls.h"
#include "tracer/clock.h"
#include "tracer/event.h"

struct source {
	struct ring_item item; /* its next */
	struct ring_reader *ring;
};

struct merge {
	struct session *session;
	struct sdtrace_stats *stats;
	struct clock clock;
	struct lent_event event;
	struct sdtrace_event blank;
	struct calls calls;
	struct frame_table frames;
	uint64_t atlas_settled;
	VEC(struct source) heap;
	size_t notices_taken;
	size_t notices_due;
	size_t feeds_checked; /* for hits that found no ring */
	size_t feeds_due;
	bool is_last;	 /* the targets were gone before this round began */
	bool had_events; /* in this round */
	bool is_behind;	 /* a ring was well filled, so the next round should not wait */
	bool synced;
	bool warned_of_damage;
};

/* 0 or -ENOMEM. */
int merge_begin(struct merge *merge);

/* Puts the round's next event in merge->event. Returns 1, 0 at its end, or -ENOMEM. */
int merge_next(struct merge *merge);

void merge_free(struct merge *merge);
