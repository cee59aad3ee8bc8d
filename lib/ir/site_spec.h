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

/* Whether the site has a filter, and pairing can do without the records that it rejects. */
static inline bool site_may_drop(const struct site_spec *site)
{
	enum flow_role role = site->flow.role;

	return plan_program(&site->plan)->counts.filter &&
	       (role == ROLE_HIT || role == ROLE_ENTRY ||
		(role == ROLE_RETURN && !site->flow.copy));
}

/* The value of one of the fields that pairing needs; ir/call_role.h has their order. */
static inline ir_ref site_own_value(const struct site_spec *site, size_t index)
{
	const struct site_program *program = plan_program(&site->plan);

	return program->fields[program->counts.fields - site->flow.own_fields + index].value;
}

/* Appends a field that pairing needs. False if memory ran out. */
bool site_add_own_field(struct site_spec *site, struct fetch fetch);

/* Takes over the note, and joins it to any other. False if it is NULL or memory ran out. */
MUST_CHECK bool site_add_note(struct site_spec *site, char *note);

void site_free(struct site_spec *site);
void sites_free(struct sites *sites);
