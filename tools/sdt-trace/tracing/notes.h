/* The notes of sites, which say what their figures leave out, and the rows that each bears on. */
#pragma once

#include "base/map.h"
#include "sdt-trace/support/buffer.h"

struct note {
	const char *text;      /* this and `site_name` live as long as the tracer */
	const char *site_name; /* of the first site that has it */
	size_t subjects;       /* how many names have it */
};

/* All zeroes is ready for use. */
struct notes {
	VEC(struct note) all;
	size_t told;
	struct bytes_map positions; /* in `all`, by text */
	struct bytes_map marks;	    /* the notes of a row, by PROBE argument and name */
};

/* The note bears on the rows of that PROBE argument: on those called `row_name`, or all if NULL. */
void notes_add(struct notes *notes, size_t index, const char *row_name, const char *site_name,
	       const char *text);

/* Reports the notes that are new: all if verbose, and otherwise the first few. */
void notes_tell(struct notes *notes, bool verbose);

/* Steps through the notes that bear on a row. Start with *position at 0. */
const struct note *notes_next_of(const struct notes *notes, size_t index, const char *row_name,
				 size_t *position);

void notes_free(struct notes *notes);
