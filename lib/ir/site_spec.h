/* What a probe resolves to: instructions, each with its plan and its part in pairing calls. */
#pragma once

#include "ir/call_role.h"
#include "ir/plan.h"

/* One instruction in one file and what to capture there. It owns all that it points to. */
struct site_spec {
	const char *name;     /* "python:gc__start"; of base/shared.h */
	const char *function; /* likewise, or NULL */
	char *refusal;	      /* why it can never be armed, or NULL */
	char *note;	      /* what figures from it leave out or include, or NULL */
	uint64_t link_address;
	uint64_t file_offset;
	uint64_t semaphore;	   /* link address of a checked 16-bit counter, or 0 */
	uint64_t semaphore_offset; /* its file offset, or 0 if the file does not back it */
	enum sdtrace_kind kind;
	struct flow flow;
	struct plan plan;
};

struct filter;

/* These limit one probe's sites in one file, and their fields, which take most of the memory. */
#define SITES_MAX 2500000
#define SITES_MAX_FIELDS 5000000

struct sites {
	struct site_spec *items;
	size_t count;
	size_t capacity;
	size_t settled_fields; /* the fields of all sites but the last, which may lack its plan */
	bool overflowed;
};

/* False if memory ran out, or if the list is over its limits, which sets `overflowed`. */
MUST_CHECK bool sites_push(struct sites *sites, struct site_spec site);

bool sites_are_too_many(const struct sites *sites);

/* Returns the filter if the site may apply it, or NULL if pairing needs each of its records. */
static inline const struct filter *site_own_filter(const struct site_spec *site,
						   const struct filter *filter)
{
	enum flow_role role = site->flow.role;

	return role == ROLE_HIT || role == ROLE_ENTRY || (role == ROLE_RETURN && !site->flow.copy)
		       ? filter
		       : NULL;
}

/* At a site with a return key, where its jump goes if that may be inside the function; or NULL. */
static inline const struct fetch *site_jump_target(const struct site_spec *site)
{
	const size_t from_end = 3; /* the pc and the key follow it */

	return site->flow.guard == GUARD_OUTSIDE
		       ? &site->plan.fields[site->plan.field_count - from_end].value
		       : NULL;
}

/* Appends a field that pairing needs. False if memory ran out. */
bool site_add_own_field(struct site_spec *site, struct fetch fetch);

/* The same for the field that is looked up; see return_table.h. */
bool site_add_return_key(struct site_spec *site, struct fetch fetch);

/* Takes over the note, and joins it to any other. False if it is NULL or memory ran out. */
MUST_CHECK bool site_add_note(struct site_spec *site, char *note);

void site_free(struct site_spec *site);
void sites_free(struct sites *sites);
