/* Variables and members that a probe names, and that none of its sites has. */
#pragma once

#include "ir/site_spec.h"
#include "lang/probe.h"
#include "lang/syntax.h"

/* Whether the fields or the filter name variables that have yet to be found at some site. */
bool probe_has_open_names(const struct probe_spec *probe);

/* Notes that all the probe's variables have been found, which spares later checks. */
void probe_close_names(struct probe_spec *probe);

/* As much of a site as a tally needs. */
struct name_witness {
	const char *name;
	const struct plan *plan;
};

static inline struct name_witness name_witness_of(const struct site_spec *site)
{
	return (struct name_witness){site->name, &site->plan};
}

/* What the sites so far say about each name that a probe uses. All zeroes is empty. */
struct name_tally {
	bool has_sites;
	struct name_verdict {
		bool is_found;
		struct name_witness witness; /* a site that lacks it; or all zeroes */
		const struct lookup *lookup; /* that site's */
	} uses[SYNTAX_MAX_USES];
};

/* The site must outlive the tally. */
void name_tally_add(struct name_tally *tally, const struct probe_spec *probe,
		    struct name_witness site);

/* Fails with -ENOENT if there are sites and all lack one name. The error offers the nearest. */
int name_tally_check(const struct name_tally *tally, const struct probe_spec *probe,
		     struct error *err);

/* For probe_resolve(): where all sites in a file lack a name, one of them offers the nearest. */
int unknown_names_explain(const struct probe_spec *probe, struct object *object,
			  struct sites *sites, struct error *err);
