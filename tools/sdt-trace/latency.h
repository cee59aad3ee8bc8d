/* --latency: the spans of each pair of probes. Where an end's start is not certain, there is none.
 */
#pragma once

#include "pairing.h"

struct latency {
	struct pairing pairing;
	struct pair *pairs; /* by the position of the first PROBE of each */
	size_t pair_count;
	uint64_t unmatched; /* starts without an end, and ends without a start */
	char *disagreement; /* a field that kept an end from every start, or NULL */
};

void latency_init(struct latency *latency, size_t probe_count);

/* For a hit that ends a span, returns that, which the caller removes; otherwise NULL. */
struct open_span *latency_take_hit(struct latency *latency, const struct sdtrace_event *event,
				   const struct record *record, uint64_t *duration);

/* Reports a pair whose two probes have a site in common, and then returns false. */
bool latency_check_pairs(const struct probes *probes);

void latency_free(struct latency *latency);
