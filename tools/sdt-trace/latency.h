/* --latency: which start does an end belong to? When that is not certain, there is no span. */
#pragma once

#include "buffer.h"
#include "spans.h"

struct latency {
	struct spans spans;
	struct buffer key;
	uint64_t unmatched; /* starts without an end, and ends without a start */
	char *disagreement; /* a field that kept an end from every start, or NULL */
};

void latency_init(struct latency *latency);

/* For a hit that ends a span, returns its start, which the caller frees; otherwise NULL. */
struct record *latency_take_hit(struct latency *latency, const struct sdtrace_event *event,
				const struct record *record, uint64_t *duration);

void latency_free(struct latency *latency);
