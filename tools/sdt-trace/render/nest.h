/*
 * Each thread's and goroutine's hits as nested spans, for --tree and timelines. The library says
 * how calls nest, and markers are paired here. Whatever opens is also closed.
 */
#pragma once

#include "sdt-trace/render/format.h"

struct nest {
	struct printer *printer;
	const struct picture *picture;
	struct lanes lanes;
	struct pairing pairing;	  /* of markers */
	struct bytes_map pairs;	  /* by the stem of their markers' names */
	struct map roles;	  /* by site */
	struct bytes_map markers; /* a set: the names that are traced */
	size_t *sites_seen; /* for each probe, how many of its sites `markers` has been given */
	struct buffer key;
};

/* `picture` may be NULL, if nest_hit() is never called. */
void nest_init(struct nest *nest, struct printer *printer, const struct picture *picture);

void nest_hit(struct nest *nest, const struct sdtrace_event *event, const struct record *record);

/* Follows a call that leaves its lane or comes back. Closes what a loss, an exec or an exit ends.
 */
void nest_take_event(struct nest *nest, const struct sdtrace_event *event);

/* Closes what is still open. */
void nest_finish(struct nest *nest);
