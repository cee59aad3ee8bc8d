/* The probes of the command line, and telling the user about their sites. */
#pragma once

#include "buffer.h"
#include "notes.h"
#include "options.h"

struct probe_spec {
	struct sdtrace_probe *handle; /* whose user pointer is this struct */
	size_t index;		      /* of the PROBE argument */
	const char *origin;	      /* "FILE:LINE: ", or "" */
	const struct probe_spec
		*start; /* --latency: the first of its pair; if implied, its entries */
	bool is_call;	/* --latency: of a start, whether its end is the same functions' return */
	bool implied;	/* not the user's: the returns of a probe on entries, or a variant */
	const char *shipped_file; /* or NULL */
	bool told_lacking;
	bool has_filter;
	bool raise_only;
	bool lists_fields;
	size_t sites_told;
};

struct probes {
	struct sdtrace *tracer;
	struct probe_spec *items;
	size_t count;
	bool verbose;
	bool needs_returns;
	size_t refusals;
	size_t refusals_told; /* one by one, or in a sum */
	struct notes notes;
	struct buffer backends_told; /* a byte for each target; 0 if nothing was said of it */
};

/* Distinct instructions, however many probes share them. Auxiliary ones are left out. */
struct site_counts {
	size_t jump;
	size_t breakpoint;
	size_t uprobe;
	size_t refused;
};

/* These two report their own failures. */
bool probes_add(struct probes *probes, struct sdtrace *tracer, const struct options *options);
bool probes_check(const struct probes *probes);

/* probes_check(), without a word. */
bool probes_all_match(const struct probes *probes);

/* Reports the sites found since the last call: all if verbose, otherwise the first refusals and
 * notes. */
void probes_tell_sites(struct probes *probes, bool last_time);

/* If verbose, reports once each target that `auto` has not given jumps, or not the usual backend.
 */
void probes_tell_targets(struct probes *probes);

/* The line that scripts wait for. */
void probes_announce(const struct probes *probes);

struct site_counts probes_count_sites(const struct probes *probes);

/* The columns that the longest name of a site takes. */
size_t probes_name_width(const struct probes *probes);

void probes_free(struct probes *probes);
