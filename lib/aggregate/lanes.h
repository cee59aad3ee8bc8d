/*
 * The open spans of each thread and goroutine, in the order in which they nest.
 *
 * A lane has a clock, which leaves out the times when the tracer kept its thread waiting. What
 * passes between two hits is self time of the innermost span. So the figures add up whatever ends a
 * span, and in whatever order.
 */
#pragma once

#include "aggregate/span.h"

struct lane {
	pid_t pid, tid;
	uint64_t goroutine;	  /* or 0 for the lane of a thread */
	struct span_list spans;	  /* outermost first */
	struct span_list visible; /* those of them that are */
	size_t enclosure_count, inside_count, visible_count;
	/*
	 * Calls of the function of `under` that no span stands for, outermost first: a loss has
	 * hidden whether they go on, or a fork has copied them. They are taken to, until a hit
	 * shows otherwise. Each is a call_key.
	 */
	VEC(uint64_t) assumed_enclosures;
	LIST_ENTRY(lane) in_process;
	size_t waiting_count;		      /* a timeline's calls whose returns have come */
	uint64_t last_time;		      /* of its latest hit */
	uint64_t held;			      /* since then */
	uint64_t silent_hits[HIT_MECHANISMS]; /* likewise, hits that the table has not been given */
	enum sdtrace_mechanism last_mechanism;

	bool is_timed;
	struct effort clock;
	struct map activations; /* by `row_hash`, for the spans that are kept */
};

/* All zeroes is an empty one. */
struct lanes {
	bool are_timed;
	struct map processes; /* by pid */
	struct lane
		*spare; /* a thread with one call after another would make and free one for each */
};

/* The lane of the event's goroutine, or else of its thread. NULL if nothing is open there. */
struct lane *lanes_find(const struct lanes *lanes, const struct sdtrace_event *event);

/* Makes that lane if need be. NULL if memory ran out. */
struct lane *lanes_obtain(struct lanes *lanes, const struct sdtrace_event *event);

/* Frees the lane if it is empty: threads and goroutines come and go unannounced. Accepts NULL. */
void lanes_tidy(struct lanes *lanes, struct lane *lane);

/* Has `empty` clear the lanes in which a thread may have run, and tidies them. 0 stands for all. */
void lanes_clear(struct lanes *lanes, pid_t pid, pid_t tid,
		 void (*empty)(void *context, struct lane *lane), void *context);

/* Frees what is left once all lanes are cleared. */
void lanes_free_spare(struct lanes *lanes);

/* Moves the clock to a hit by that mechanism, or with SDTRACE_SITE_PENDING to any other time. */
void lane_advance(struct lane *lane, uint64_t time, enum sdtrace_mechanism mechanism);

/* False if memory ran out. */
MUST_CHECK bool lane_push(struct lane *lane, struct open_span *span);

/* Takes a span from anywhere in its lane, if it has one. */
void lane_remove(struct open_span *span);

/*
 * Adds its time in the lane to a timed span's total, less what spans of its row have claimed inside
 * it. So a recursion counts once. Call it just before the span leaves its lane.
 */
void lane_claim(struct open_span *span);

/* For how long a timed span has been in lanes. */
uint64_t lane_time_of(const struct open_span *span);

static inline bool lane_is_enclosed(const struct lane *lane)
{
	return lane && (lane->enclosure_count || lane->assumed_enclosures.count);
}

static inline struct open_span *lane_top(const struct lane *lane)
{
	return TAILQ_LAST(&lane->visible, span_list);
}
