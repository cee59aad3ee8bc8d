/* --latency: the spans of each pair of probes. An end whose start is not certain makes no span. */
#pragma once

#include "sdt-trace/tables/pairing.h"

struct latency {
	struct pairing pairing;
	struct pair *pairs; /* by the position of the first PROBE of each */
	size_t pair_count;
	uint64_t unmatched; /* starts without an end, and ends without a start */
	char *disagreement; /* a field that kept an end from every start, or NULL */
};

void latency_init(struct latency *latency, size_t probe_count);

/* Returns the span that the hit ends, which the caller removes; or NULL. */
struct open_span *latency_take_hit(struct latency *latency, const struct sdtrace_event *event,
				   const struct record *record, uint64_t *duration);

void latency_free(struct latency *latency);
