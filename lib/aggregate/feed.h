/* What the hits of one probe mean to its table. */
#pragma once

#include "aggregate/pairing.h"
#include "backend/session_state.h"

enum feed_role {
	FEED_PLAIN,   /* it has no part in any span */
	FEED_BY_NAME, /* each of its sites starts or ends spans, or does not, as its name says */
	FEED_START,
	FEED_END,
	FEED_ALLOCATOR,

	/* The rest only serve the table, which does not count their hits. */
	FEED_ENCLOSURE_START,
	FEED_ENCLOSURE_END,
	FEED_WITNESS,	 /* it shows when calls end that will not return */
	FEED_THREAD_END, /* a witness that ends all of them */
};

/* Picks one of each run of N, at a place that changes, so that no rhythm in the hits can fool it.
 */
struct sampler {
	uint64_t seen;
	uint64_t pick;
};

struct feed {
	struct sdtrace_table *table;
	struct sdtrace_probe *probe; /* its aliases have the same feed */
	enum feed_role role;
	struct feed *partner; /* the end of a start, the start of an end; or NULL */
	struct pair pair;     /* of a start */
	const struct allocator *allocator;
	struct sampler sampler;
	bool is_call; /* it and its partner are the entries and the returns of the same functions */
	bool is_implied; /* it is the returns that the table has added for a probe on entries */
	bool has_filter;
};

static inline bool feed_only_serves(const struct feed *feed)
{
	return feed->role >= FEED_ENCLOSURE_START;
}
