/* What a probe holds. Only this folder looks inside. */
#pragma once

#include "probe/expression.h"
#include "probe/file.h"
#include "probe/probe.h"

#define PROBE_MAX_TEXT 4096

struct probe {
	char *text;
	struct file_rule file;
	struct glob provider;
	struct glob name;
	bool name_or_provider; /* a listing's pattern of one part, which `name` holds */
	bool lists_fields;
	struct field_requests fields;
};

/* Whether PROVIDER:NAME matches, whatever the file. */
bool probe_matches_marker(const struct probe *probe, const char *provider, const char *name);

size_t note_argument_count(const struct note *note);

/* A note whose code the linker threw away is no site at all. */
bool note_is_discarded(const struct object *object, const struct note *note);
