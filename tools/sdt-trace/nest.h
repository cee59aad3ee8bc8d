/*
 * Each thread's and goroutine's hits as nested spans, for --tree and timelines. The library says
 * how calls nest, and markers are paired here. Whatever opens is also closed.
 */
#pragma once

#include "pairing.h"

struct printer;

/*
 * A span is the top of its lane, both when it opens and when it closes. A marker's span that does
 * not nest, since it outlasts the one around it, is *detached* from the lane and closes by itself.
 */
struct picture {
	void (*open)(struct printer *printer, const struct lane *lane);
	void (*close)(struct printer *printer, const struct lane *lane, const struct ending *end);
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
	size_t *sites_seen;   /* for each probe, in filling that */
};

void nest_init(struct printer *printer);

void nest_hit(struct printer *printer, const struct picture *picture,
	      const struct sdtrace_event *event, const struct record *record);

/* Follows a call that leaves its lane or comes back, and closes what a loss, an exec or an exit
 * ends. */
void nest_take_event(struct printer *printer, const struct sdtrace_event *event);

/* Closes what is still open. */
void nest_finish(struct nest *nest);
