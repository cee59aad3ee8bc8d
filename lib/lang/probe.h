/* Probe text, and the sites that it names in a file. */
#pragma once

#include "base/map.h"
#include "elf/object.h"
#include "ir/filter.h"

struct probe_spec; /* parsed text */

/* -EINVAL for wrong text, with a sentence that gives the column. */
int probe_parse(const char *text, struct probe_spec **out, struct error *err);
void probe_free(struct probe_spec *probe);

bool probe_is_marker(const struct probe_spec *probe);

/* Whether many files may match it: FILE, or else the provider or the function, is a pattern. */
bool probe_is_open_ended(const struct probe_spec *probe);

/* Whether it is a probe on code, and has no FILE. */
bool probe_names_any_code(const struct probe_spec *probe);

/* Whether the text has a field list, even an empty one. */
bool probe_lists_fields(const struct probe_spec *probe);

/* NULL if it has none. */
const struct filter *probe_filter(const struct probe_spec *probe);

/* FILE, if it is given as a path; otherwise NULL. */
const char *probe_path(const struct probe_spec *probe);

/* The folder where FILE starts, if it is another one for each process; otherwise NULL. */
const char *probe_path_start(const struct probe_spec *probe);

/*
 * For a FILE given as a path: remembers which file it is, so that links and other names for it
 * match too. `directory_fd` is the host's probe_path_start(), or AT_FDCWD. Without a path it does
 * nothing. The path may mean something only to a target, and then matches by its text alone;
 * so this only fails for a shortage.
 */
int probe_bind_path(struct probe_spec *probe, int directory_fd, struct error *err);

/* The same, but fails unless the probe names something there. For the host: it may download. */
int probe_check_path(struct probe_spec *probe, int directory_fd,
		     const struct debug_dirs *debug_dirs, struct error *err);

/* Whether the file's debug file is worth downloading for this probe on code. */
bool probe_wants_debug_file(const struct probe_spec *probe, struct object *object);

/*
 * Fills an empty list with the sites that the probe names in a mapped file: none if FILE rules it
 * out. A site that cannot be armed comes with its refusal, and a field that cannot be read is
 * unavailable. Too many sites become one that is refused.
 */
int probe_resolve(const struct probe_spec *probe, struct object *object, struct sites *out,
		  struct error *err);

/*
 * The sites that follow a tail call from `departure`, a site in `origin`, to its return address in
 * `object`. None if that address does not come after a call.
 */
int probe_resolve_caller(const struct probe_spec *probe, struct object *origin,
			 const struct site_spec *departure, struct object *object,
			 uint64_t return_address, struct sites *out, struct error *err);

/* The names of the files and markers met so far, kept for suggestions. All zeroes is empty. */
struct known_names {
	struct map markers;
	struct map files;
};

int known_names_add(struct known_names *names, struct object *object, struct error *err);
void known_names_free(struct known_names *names);

/* Fails with -ENOENT and a sentence: the probe matched nothing, and these names are nearest. */
int probe_explain_no_match(const struct probe_spec *probe, const struct known_names *names,
			   struct error *err);

/* For listing: `pattern` may also be a glob for a provider or a marker name alone. */
int probe_parse_pattern(const char *pattern, struct probe_spec **out, struct error *err);
int probe_parse_function_pattern(const char *pattern, struct probe_spec **out, struct error *err);
bool probe_matches_file(const struct probe_spec *probe, const struct object *object);
bool probe_matches_note(const struct probe_spec *probe, const struct object *object,
			const struct note *note);
