/* The sites of a marker probe: one for each note that matches. */
#pragma once

#include "elf/sdt_notes.h"
#include "ir/site_spec.h"
#include "lang/probe.h"

/* Does the work of probe_resolve() for a marker, once FILE is known to match. */
int resolve_markers(const struct probe_spec *probe, struct object *object, struct sites *out,
		    struct error *err);

bool probe_matches_file(const struct probe_spec *probe, const struct object *object);
bool probe_matches_note(const struct probe_spec *probe, const struct object *object,
			const struct note *note);

/* Whether PROVIDER:NAME matches, whatever the file. */
bool probe_matches_marker(const struct probe_spec *probe, const char *provider, const char *name);

size_t note_argument_count(const struct note *note);

/* A note whose code the linker threw away is no site at all. */
bool note_is_discarded(const struct object *object, const struct note *note);
