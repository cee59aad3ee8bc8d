/* Probe text, parsed. lib/resolve finds the sites that it names in a file. */
#pragma once

#include "base/map.h"
#include "elf/object.h"

struct probe_spec; /* parsed text */

/* -EINVAL for wrong text, with a sentence that gives the column. */
int probe_parse(const char *text, struct probe_spec **out, struct error *err);
void probe_free(struct probe_spec *probe);

/*
 * From now on the probe's name is only that of a global or weak symbol, spelled as in the file. It
 * has no clones or inlined copies, and its arguments and result are words of the calling
 * convention, so no DWARF is read for it.
 */
void probe_restrict_to_symbols(struct probe_spec *probe);

bool probe_is_marker(const struct probe_spec *probe);

/*
 * Whether many files may match the probe: FILE, or else the provider or the function, is a pattern.
 */
bool probe_is_open_ended(const struct probe_spec *probe);

/* Whether the probe is on code, and has no FILE. */
bool probe_names_any_code(const struct probe_spec *probe);

/* Whether the text has a field list, even an empty one. */
bool probe_lists_fields(const struct probe_spec *probe);

/* Whether that list has a field of this name. */
bool probe_lists_field(const struct probe_spec *probe, const char *name);

/* The name of a field in that list, or NULL past its end. */
const char *probe_field_name(const struct probe_spec *probe, size_t index);

bool probe_has_filter(const struct probe_spec *probe);

/* Whether the fields or the filter use sym(). */
bool probe_names_symbols(const struct probe_spec *probe);

/* FILE, if it is given as a path; otherwise NULL. */
const char *probe_path(const struct probe_spec *probe);

/* For listing: `pattern` may also be a glob for a provider or a marker name alone. */
int probe_parse_pattern(const char *pattern, struct probe_spec **out, struct error *err);
int probe_parse_function_pattern(const char *pattern, struct probe_spec **out, struct error *err);
