/*
 * From hits to spans, for every kind of table. Calls pair by their frame and other spans by their
 * thread and id, or by `match`. If the table has to know what runs inside what, each span also has
 * a place in a lane. What an ended span then does is up to timeline.c or span_rows.c.
 */
#pragma once

#include "aggregate/enclosure.h"
#include "aggregate/marker_pairs.h"
#include "aggregate/open_spans.h"

struct spans {
	struct open_spans open;
	struct marker_pairs markers;
	struct pair any_call; /* a timeline lets any return end any entry of its function */
	uint64_t starts;
	uint64_t now; /* the time of the event in hand */
	bool nests;
	struct enclosure enclosure;
};

void spans_init(struct spans *spans, struct tally *tally);

/* Takes the merge's hit, for a feed of any role but FEED_PLAIN and FEED_ALLOCATOR. */
void spans_take_hit(struct spans *spans, struct feed *feed);

/* Whether `under` lets the merge's hit in. */
bool spans_let_in(struct spans *spans, struct feed *feed);

/* What tracing has cost the hit's thread since its last. Each table is told, whoever's hit it is.
 */
void spans_take_delay(struct spans *spans, const struct lent_event *hit, bool is_foreign);

/* A forked child is inside the function of `under` if its parent's thread is. */
void spans_take_fork(struct spans *spans, const struct sdtrace_event *event);

/* Follows a call that leaves its lane or comes back. */
void spans_take_change(struct spans *spans, const struct sdtrace_event *event);

/* Gives up the spans that a thread may have ended. An id of 0 stands for all. */
void spans_abandon(struct spans *spans, pid_t pid, pid_t tid, enum cause cause, uint64_t time);

/* Adds the spans of OUTSTANDING that are open now to `rows`. */
void spans_add_open(struct spans *spans, struct rows *rows, uint64_t time);

void spans_free(struct spans *spans);
