/* The probes that sdt-trace adds to its tracer, and whether they have matched. */
#pragma once

#include "sdt-trace/options/options.h"
#include "sdt-trace/support/buffer.h"
#include "sdt-trace/tracing/notes.h"
#include "sdt-trace/tracing/probe_cost.h"

#define PROBE_OF_TABLE SIZE_MAX /* the index of one that the table has added for itself */

struct probe {
	struct sdtrace_probe *handle; /* whose user pointer is this struct */
	size_t index;		      /* of the PROBE argument */
	const char *origin;	      /* "FILE:LINE: ", or "" */
	const char *name;	      /* as it was written, without fields or filter; or NULL */
	const struct probe *start; /* whose spans it ends, or of which it is a variant; or NULL */
	bool is_call;		   /* it starts spans whose end is the same functions' return */
	bool implied; /* not the user's: returns of a probe on entries, a variant, or the table's */
	const char *shipped_file; /* or NULL */
	bool told_lacking;
	bool has_filter;
	bool raise_only;
	size_t sites_told;
};

struct probes {
	struct sdtrace *tracer;
	struct sdtrace_table *table; /* takes the hits of all; or NULL */
	struct probe **items;	     /* the PROBE arguments first, and those of --raise last */
	size_t count;
	size_t capacity;
	bool verbose;
	bool needs_returns;
	size_t refusals;
	size_t refusals_told; /* one by one, or in a sum */
	struct notes notes;
	struct probe_costs costs;
	struct buffer backends_told; /* a byte for each target; 0 if nothing was said of it */
};

/* The position to print for a probe's user pointer. */
static inline size_t probe_index(const struct probe *probe)
{
	return probe->index == PROBE_OF_TABLE ? 0 : probe->index;
}

/* These two report their own failures. */
bool probes_add(struct probes *probes, struct sdtrace *tracer, const struct options *options);
bool probes_check(const struct probes *probes);

/* Gives the result of probes_check(), and reports nothing. */
bool probes_all_match(const struct probes *probes);

/* Reports a start and an end that have a site in common, and then returns false. */
bool probes_check_pairs(const struct probes *probes);

/* Whether both come from the same shipped file. */
bool probe_shares_file(const struct probe *probe, const struct probe *other);

/*
 * Whether the probe is from a shipped file, and the target lacks its marker but has others of that
 * file. That is no failure: a shipped file serves every version of a runtime, with the markers that
 * each has.
 */
bool probe_is_lacking(const struct probes *probes, const struct probe *probe);

/* The note bears on the probe's rows for that site; on all, if the probe ends another's spans. */
void probes_add_note(struct probes *probes, const struct probe *probe, const char *site_name,
		     const char *text);

void probes_free(struct probes *probes);
