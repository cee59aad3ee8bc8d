/* Telling the user which sites and targets the probes have, and counting those sites. */
#pragma once

#include "sdt-trace/tracing/probes.h"

/* Distinct instructions, however many probes share them. Auxiliary ones are left out. */
struct site_counts {
	size_t jump;
	size_t breakpoint;
	size_t uprobe;
	size_t refused;
};

/* Reports the sites found since the last call: all if verbose, or else the first refusals. */
void sites_tell(struct probes *probes, bool last_time);

/* If verbose, reports once each target that lacks the usual backend, or that `auto` denied jumps.
 */
void sites_tell_targets(struct probes *probes);

/* Prints the line "tracing N sites", which scripts wait for. */
void sites_announce(const struct probes *probes);

struct site_counts sites_count(const struct probes *probes);

/* The columns that the longest name of a site takes. */
size_t sites_name_width(const struct probes *probes);
