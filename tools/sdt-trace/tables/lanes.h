/* The open spans of each thread and goroutine, in the order in which they nest. */
#pragma once

#include "base/map.h"
#include "sdt-trace/tables/span.h"

#define LANE_MAX_DEPTH 16384

/* The open spans of one thread or goroutine. */
struct lane {
	pid_t pid, tid;
	uint64_t goroutine;	/* or 0 for the lane of a thread */
	VEC(struct span) spans; /* outermost first */
	uint64_t last_time;	/* of its latest hit */
};

/* All zeroes is an empty one. */
struct lanes {
	struct map processes; /* by pid */
	/* Called for each span that goes without its end, while it is still the top. */
	void (*abandon)(void *context, struct lane *lane);
	void *context;
};

/* The lane of the event's goroutine, or else its thread. It lives until the process is cleared. */
struct lane *lanes_obtain(struct lanes *lanes, const struct sdtrace_event *event);

/* A thread's lane, or NULL if there is none. */
struct lane *lanes_find(const struct lanes *lanes, pid_t pid, pid_t tid);

/* Frees the lane of a goroutine, which is empty. A server has new goroutines for ever. */
void lanes_drop(struct lanes *lanes, struct lane *lane);

/* Takes over what the span owns. */
void lane_push(struct lane *lane, const struct span *span);

static inline struct span *lane_top(const struct lane *lane)
{
	return &lane->spans.items[lane->spans.count - 1];
}

void lane_pop(struct lane *lane);

/* Takes the top span off the lane, and keeps it under its call's id. */
void lanes_suspend(struct lanes *lanes, struct lane *lane);

/* Puts a suspended span on top of the lane. False if no call of that id is suspended. */
bool lanes_resume(struct lanes *lanes, struct lane *lane, uint64_t call_id);

/* Abandons spans until `depth` are left. */
void lanes_unwind(struct lanes *lanes, struct lane *lane, size_t depth);

/* Abandons what a loss, an exec or an exit leaves without a certain end. */
void lanes_take_event(struct lanes *lanes, const struct sdtrace_event *event);

/* Abandons all spans, and leaves the lanes empty. */
void lanes_clear(struct lanes *lanes);
