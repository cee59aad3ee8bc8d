/* The notes of sites, which say what their figures leave out, and the rows that each bears on. */
#pragma once

#include "buffer.h"
#include "record.h"
#include "table.h"

struct probe_spec;

struct note {
	const char *text;      /* lives as long as the tracer, like the next */
	const char *site_name; /* of the first site that has it */
	size_t subjects;       /* how many names have it */
};

/* All zeroes is ready for use. */
struct notes {
	struct note *items;
	size_t count;
	size_t told;
	struct table positions; /* in `items`, by text */
	struct table marks;	/* by PROBE argument and name */
};

/* It bears on the probe's rows for that name; on all of them, if the probe ends another's spans. */
void notes_add(struct notes *notes, const struct probe_spec *probe, const char *site_name,
	       const char *text);

/* Reports the notes that are new: all if verbose, and otherwise the first few. */
void notes_tell(struct notes *notes, bool verbose);

/* Steps through the notes that bear on a row. Start with *position at 0. */
const struct note *notes_next_of(const struct notes *notes, const struct record *row,
				 size_t *position);

void notes_free(struct notes *notes);
