/*
 * Pairing markers by their names. Two that a table traces make a span if their names differ only in
 * a last word of entry and return, start and done or end, or begin and end.
 */
#pragma once

#include "aggregate/feed.h"

struct marker {
	enum feed_role role; /* FEED_START, FEED_END or FEED_PLAIN */
	struct pair *pair;   /* which it shares with its partners */
};

struct named_probe {
	const struct sdtrace_probe *probe;
	size_t sites_seen; /* how many of its sites `names` has been given */
};

/* All zeroes is ready for use. */
struct marker_pairs {
	VEC(struct named_probe) probes;
	struct bytes_map names; /* a set: the markers that are traced */
	struct bytes_map pairs; /* by the stem of their markers' names */
	struct map markers;	/* by site */
	struct key key;
};

/* Lets the probe's markers pair with the others. False if memory ran out. */
MUST_CHECK bool marker_pairs_add(struct marker_pairs *pairs, const struct sdtrace_probe *probe);

/* NULL if memory ran out. */
const struct marker *marker_pairs_find(struct marker_pairs *pairs, const struct sdtrace_site *site);

void marker_pairs_free(struct marker_pairs *pairs);
