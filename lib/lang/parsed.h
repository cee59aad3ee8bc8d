/* The inside of parsed probe text. Only this folder and lib/resolve look at it. */
#pragma once

#include "lang/expression.h"
#include "lang/file_pattern.h"
#include "lang/probe.h"

#define PROBE_MAX_TEXT 4096

struct probe_spec {
	char *text;
	/* Offsets into `text`. The name starts with the kind, and the place after it. */
	size_t name_start, place_start;
	size_t name_end; /* 0 until the whole name is parsed */
	enum probe_kind kind;
	uint64_t number; /* the offset, the address or the line */
	struct file_rule file;
	struct glob provider;
	struct glob name;      /* of the marker, the function or the source file */
	bool name_or_provider; /* it is a listing's pattern of one part, which `name` holds */
	bool lists_fields;
	bool names_are_found; /* some site is known to have each variable that it names */
	struct field_requests fields;
	struct filter *filter;		     /* or NULL */
	struct field_requests filter_fields; /* what the filter compares, besides `fields` */
};

/* Parses `probe->text` into a probe that is otherwise zero. A failure leaves what came before it.
 */
int probe_parse_in_place(struct probe_spec *probe, struct error *err);

/* probe_resolve() for each kind, once FILE is known to match. */
int resolve_markers(const struct probe_spec *probe, struct object *object, struct sites *out,
		    struct error *err);
int resolve_line(const struct probe_spec *probe, struct object *object, struct sites *out,
		 struct error *err);

/* Whether PROVIDER:NAME matches, whatever the file. */
bool probe_matches_marker(const struct probe_spec *probe, const char *provider, const char *name);

size_t note_argument_count(const struct note *note);

/* A note whose code the linker threw away is no site at all. */
bool note_is_discarded(const struct object *object, const struct note *note);
