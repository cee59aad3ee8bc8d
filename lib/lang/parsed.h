/* The inside of parsed probe text. Only this folder and lib/resolve look at it. */
#pragma once

#include "lang/file_pattern.h"
#include "lang/probe.h"
#include "lang/probe_kind.h"
#include "lang/scanner.h"
#include "lang/syntax.h"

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
	bool lists_fields, has_filter;
	bool symbols_only;    /* see probe_restrict_to_symbols() */
	bool names_are_found; /* some site is known to have each variable that it names */
	struct clauses clauses;
};

/*
 * Parses `probe->text` into a probe that is otherwise zero. After a failure, the parts that were
 * already parsed remain.
 */
int probe_parse_in_place(struct probe_spec *probe, struct error *err);
