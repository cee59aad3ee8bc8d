/* Drawing the consequences of how each patch point of a module has fared, and telling the host. */
#pragma once

#include "monitor/patch/patch_points.h"

/* How an entry has been planned. The host hears of it once no branch back to it can be refused. */
struct planned_entry {
	struct site *site;
	enum sdtrace_mechanism mechanism;
	char *reason;
};

/* Start with {.list = ...}. Running out of memory is noted in the list. */
struct outcomes {
	struct point_list *list;
	VEC(struct planned_entry) entries;
	bool has_refused_entry; /* its loop was refused, perhaps after the entry was planned */
};

/* Unless it is refused, the point is added to space->armed. */
void outcomes_add(struct outcomes *outcomes, const struct patch_point *point,
		  enum sdtrace_mechanism mechanism, const char *reason);

/* Tells the host of the entries that have been held back. */
void outcomes_finish(struct outcomes *outcomes);

void outcomes_free(struct outcomes *outcomes);
