/*
 * For `under`: which hits are inside its function. Each call of that is an *enclosure*, a span that
 * has a place in a lane and no row.
 */
#pragma once

#include "aggregate/lanes.h"
#include "aggregate/tally.h"

/* All zeroes lets everything in. */
struct enclosure {
	const struct sdtrace_probe *probe; /* on the function's entries; or NULL */
	struct map functions;		   /* a set, of that probe's first `sites_seen` sites */
	size_t sites_seen;
	bool is_go;
};

/* Whether the merge's hit is inside. `lane` is its own, or NULL. */
bool enclosure_lets_in(struct enclosure *enclosure, struct tally *tally, const struct lane *lane,
		       const struct hit *hit);

/* Has `to` assume the enclosures that have spans in `from`, which may be the same lane. */
MUST_CHECK bool enclosures_assume(struct lane *to, const struct lane *from);

/* Drops the assumed enclosures that this hit shows to be over. `lane` may be NULL. */
void enclosures_check(struct lane *lane, const struct feed *feed, const struct sdtrace_event *hit);
