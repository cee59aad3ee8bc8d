/* Each thread's hits as nested calls, for --tree and timelines. Whatever opens is also closed. */
#pragma once

#include "pairing.h"

struct printer;

/*
 * A span is the top of its lane, both when it opens and when it closes. A marker's span that does
 * not nest, since it outlasts the one around it, is *detached* from the lane and closes by itself.
 */
struct picture {
	void (*open)(struct printer *printer, const struct lane *lane);
	/* `event` and `record` are NULL if the end was not seen. */
	void (*close)(struct printer *printer, const struct lane *lane,
		      const struct sdtrace_event *event, const struct record *record);
	void (*before_detach)(struct printer *printer); /* may be NULL */
	/* `lane` is its thread's, and may be NULL if `event` is. */
	void (*close_detached)(struct printer *printer, const struct lane *lane,
			       const struct open_span *open, const struct sdtrace_event *event,
			       const struct record *record);
	/* A hit that opens and closes nothing. */
	void (*point)(struct printer *printer, const struct lane *lane,
		      const struct sdtrace_event *event, const struct record *record);
};

struct nest {
	struct spans spans;
	struct pairing pairing; /* of markers */
	struct table pairs;	/* by stem */
	const struct picture *picture;
	struct table roles;   /* by site */
	struct table markers; /* a set: the names that are traced */
	struct table jumps;   /* by file and function: see may_tail_call() */
	size_t *sites_seen;   /* for each probe, in filling those two */
};

void nest_init(struct printer *printer);

void nest_hit(struct printer *printer, const struct picture *picture,
	      const struct sdtrace_event *event, const struct record *record);

/* Closes what a loss, an exec or an exit leaves without a certain end. */
void nest_take_event(struct nest *nest, const struct sdtrace_event *event);

/* Closes what is still open. */
void nest_finish(struct nest *nest);
