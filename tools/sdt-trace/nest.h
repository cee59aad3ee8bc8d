/* Each thread's hits as nested calls, for --tree and timelines. Whatever opens is also closed. */
#pragma once

#include "spans.h"

struct printer;

/* A span is the top of its lane, both when it opens and when it closes. */
struct picture {
	void (*open)(struct printer *printer, const struct lane *lane);
	/* `event` and `record` are NULL if the end was not seen. */
	void (*close)(struct printer *printer, const struct lane *lane,
		      const struct sdtrace_event *event, const struct record *record);
	/* A hit that opens and closes nothing. */
	void (*point)(struct printer *printer, const struct lane *lane,
		      const struct sdtrace_event *event, const struct record *record);
};

/* All zeroes is ready for use. */
struct nest {
	struct spans spans;
	const struct picture *picture;
	struct table roles;   /* by site */
	struct table markers; /* a set: the names that are traced */
	struct table jumps;   /* by file and function: see may_tail_call() */
	size_t *sites_seen;   /* for each probe, in filling those two */
};

void nest_hit(struct printer *printer, const struct picture *picture,
	      const struct sdtrace_event *event, const struct record *record);

/* The length of what a span's two markers have in common: "python:gc" of "python:gc__start". */
size_t marker_stem(const char *name);

/* Closes what is still open. */
void nest_finish(struct nest *nest);
