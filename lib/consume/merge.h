/*
 * One stream of events out of all rings and sideband events. It goes in *rounds*: take the sideband
 * events that have come, then see how far each ring is written, and deliver what lies before the
 * horizon in order of time. A process's hits are thus always in hand before its exit.
 *
 * A heap orders the threads by their next records. The earliest thread then delivers a *burst*: all
 * of its records that come before anyone else's, with no work on the heap in between.
 */
#pragma once

#include "backend/backend.h"
#include "consume/address_names.h"
#include "consume/calls.h"
#include "consume/clock.h"
#include "consume/event.h"

/* One thread's rings. */
struct source {
	struct ring_item item; /* the next that it will deliver */
	struct ring_reader *ring;
	const struct region_reader *region;
};

/* The records that one ring delivers until something else is earlier. */
struct burst {
	struct ring_reader *ring; /* NULL between bursts */
	struct ring_span span;
	uint64_t last_ticks; /* a later hit has to wait */
	/* The last hit's site, if another hit of it can differ only in its time and values. */
	const struct session_site *repeats;
	uint32_t repeats_id; /* that site's id, or 0 if there is none */
};

struct merge {
	struct burst burst;
	struct session *session;
	struct sdtrace_stats *stats;
	struct clock clock;
	uint64_t horizon; /* see horizon.h */
	/*
	 * No later hit gets an earlier time. A thread can stamp a hit and stand still until others
	 * have been delivered, but it was then still at the site at this time.
	 */
	uint64_t latest_time;
	struct lent_event event;
	struct calls calls;
	struct frame_table frames;
	struct address_names names;
	uint64_t hit_ticks;			/* of the last hit, for those names */
	uint64_t prune_until;			/* no hit from before this time is still to come */
	uint64_t silent_records;		/* those that have made no event */
	const struct session_site *silent_site; /* of the last, until its thread has counted it */
	bool has_stack_copy;			/* the last hit has one that is not unwound yet */
	VEC(struct source) heap;
	size_t sideband_events_taken;
	size_t sideband_events_due;
	size_t ring_sets_checked; /* for hits that found no ring */
	size_t ring_sets_due;
	uint64_t least_room; /* for hits before the next round; 0 if a ring is filling fast */
	bool is_last;	     /* the targets were gone before this round began */
	bool had_events;     /* in this round */
	bool is_behind;	     /* a ring was well filled, so the next round should not wait */
	bool synced;	     /* this round has waited for all that the backend had queued */
	bool warned_of_damage;
};

/* Ends the last round and begins the next. Returns 0 or -ENOMEM. */
int merge_begin(struct merge *merge);

/* Puts the round's next event in merge->event. Returns 1, 0 at its end, or -ENOMEM. */
int merge_next(struct merge *merge);

/* Unwinds the last hit's stack. That is done at once unless a table takes the hit. */
void merge_add_frames(struct merge *merge);

/* A short cut for merge_next(), if the next event is a plain hit of the last one's site. */
static inline bool merge_repeat(struct merge *merge)
{
	struct sdtrace_event *event = &merge->event.public;
	struct burst *burst = &merge->burst;
	struct ring_item item;

	if (unlikely(!burst->repeats_id) ||
	    !ring_span_expect(&burst->span, burst->repeats_id, burst->repeats->plain_size, &item) ||
	    unlikely(item.ticks > burst->last_ticks) ||
	    unlikely(!event_take_plain(&merge->event, burst->repeats, &item)))
		return false;
	ring_span_skip(&burst->span, &item);
	event->time = MAX(event->time, clock_convert(&merge->clock, item.ticks));
	event->user = event->probe->user;
	return true;
}

void merge_free(struct merge *merge);
