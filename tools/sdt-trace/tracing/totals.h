/* What standard error is told once the trace has ended. */
#pragma once

#include "sdt-trace/tracing/sites.h"

struct summary {
	const char *backend;
	uint64_t hits;
	uint64_t lost;
	bool lost_exact;
	uint64_t filter_errors;
	const struct sdtrace_totals *totals; /* NULL if there is no table */
	struct site_counts sites;
};

/*
 * Says what the answer leaves out, and the way to have it. `overflow` is the most that one report
 * had. Returns false if a field that the answer rests on never had a usable value.
 */
bool totals_tell_gaps(const struct options *options, const struct summary *summary,
		      uint64_t overflow);

/* Prints the line "N hits, N lost". */
void totals_tell(const struct options *options, const struct summary *summary);
