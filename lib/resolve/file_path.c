#include "resolve/file_path.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/shortage.h"
#include "dwarf/close.h"
#include "elf/debug_file.h"
#include "elf/functions.h"
#include "elf/open.h"
#include "elf/sdt_notes.h"
#include "lang/parsed.h"
#include "resolve/functions.h"
#include "resolve/markers.h"
#include "resolve/resolve.h"
#include "resolve/suggest.h"
#include "resolve/suggest_code.h"
#include "resolve/unknown_names.h"

static int explain_no_marker(const struct probe_spec *probe, struct object *object,
			     struct error *err)
{
	struct known_names names = {0};
	int result = known_names_add(&names, object, err);

	if (result == 0)
		result = probe_explain_no_match(probe, &names, err);
	known_names_free(&names);
	return result;
}

static int check_arguments(const struct probe_spec *probe, size_t most, struct error *err)
{
	const struct syntax *last = probe->clauses.last_argument;
	struct scanner scanner = {probe->text, probe->text, err};

	if (!last || last->number < most)
		return 0;
	if (most == 0)
		return scan_fail(&scanner, last->where, "in %s this marker has no arguments",
				 probe_path(probe));
	return scan_fail(&scanner, last->where,
			 "there is no arg%zu: in %s the last argument of this marker is arg%zu",
			 (size_t)last->number, probe_path(probe), most - 1);
}

static int check_markers(const struct probe_spec *probe, struct object *object, struct error *err)
{
	const struct note *notes;
	size_t count;
	size_t most_arguments = 0;
	bool found = false;
	int result = object_notes(object, &notes, &count, err);

	if (result < 0)
		return result;
	for (size_t i = 0; i < count; i++) {
		if (note_is_discarded(object, &notes[i]) ||
		    !probe_matches_marker(probe, notes[i].provider, notes[i].name))
			continue;

		size_t arguments = note_argument_count(&notes[i]);

		most_arguments = MAX(most_arguments, arguments);
		found = true;
	}
	if (!found)
		return explain_no_marker(probe, object, err);
	return check_arguments(probe, most_arguments, err);
}

static int check_sites(const struct probe_spec *probe, struct object *object, struct error *err)
{
	struct name_tally tally = {0};
	struct sites sites = {0};
	int result = probe_resolve(probe, object, &sites, err);

	if (result == 0 && sites.count == 0)
		result = explain_no_code_in(probe, object, err);
	vec_each(site, &sites)
		name_tally_add(&tally, probe, name_witness_of(site));
	if (result == 0)
		result = name_tally_check(&tally, probe, err);
	sites_free(&sites);
	return result;
}

static int check_contents(const struct probe_spec *probe, struct object *object, struct error *err)
{
	if (probe->kind == PROBE_MARKER) {
		int result = check_markers(probe, object, err);

		if (result < 0 || !probe_has_open_names(probe))
			return result;
	}
	object_fetch_debug_file(object);
	if (probe->kind == PROBE_MARKER || probe->kind == PROBE_LINE)
		return check_sites(probe, object, err);

	const struct segment *segment = object_segment_at(object, probe->number);
	int found = probe->kind == PROBE_ADDRESS ? segment && segment->executable
						 : functions_exist(probe, object, err);

	if (found > 0 && probe_has_open_names(probe))
		return check_sites(probe, object, err);
	return found ? MIN(found, 0) : explain_no_code_in(probe, object, err);
}

#define OWN_FOLDER "/proc/self/"

static bool is_in_own_folder(const char *path)
{
	return strncmp(path, OWN_FOLDER, strlen(OWN_FOLDER)) == 0;
}

const char *probe_path_start(const struct probe_spec *probe)
{
	const char *path = probe_path(probe);

	if (file_rule_is_relative_glob(&probe->file))
		return ".";
	if (!path || path[0] != '/')
		return path ? "." : NULL;
	return is_in_own_folder(path) ? OWN_FOLDER : NULL;
}

/* Calls stat() first, since opening a device can have effects, and opening a FIFO can hang. */
static int open_object(int directory_fd, const char *path, struct object **out, struct error *err)
{
	bool is_own = directory_fd != AT_FDCWD && is_in_own_folder(path);
	const char *rest = is_own ? path + strlen(OWN_FOLDER) : path;
	struct stat status;

	if (fstatat(directory_fd, rest, &status, 0) < 0)
		return fail_errno(err, "cannot open %s", path);
	if (!S_ISREG(status.st_mode))
		return fail(err, ENOEXEC, "%s is not a regular file; name a program or a library",
			    path);

	int fd = openat(directory_fd, rest, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	return fd < 0 ? fail_errno(err, "cannot open %s", path)
		      : object_open_fd(fd, path, out, err);
}

int probe_bind_path(struct probe_spec *probe, int directory_fd, struct error *err)
{
	const char *path = probe_path(probe);
	struct object *object = NULL;
	int result = 0;

	if (file_rule_is_relative_glob(&probe->file))
		result = file_rule_anchor(&probe->file, directory_fd, err);
	else if (path && (result = open_object(directory_fd, path, &object, err)) == 0)
		result = file_rule_bind(&probe->file, object, err);
	object_close(object);
	return is_shortage(result) ? result : 0;
}

int probe_check_path(struct probe_spec *probe, int directory_fd, struct object_cache *cache,
		     struct error *err)
{
	const char *path = probe_path(probe);
	struct object *object = NULL;
	int result = path ? open_object(directory_fd, path, &object, err) : 0;

	if (result < 0 || !path)
		return result;
	object = object_cache_share(cache, object);
	result = file_rule_bind(&probe->file, object, err);
	shortage_watch();
	return result < 0 ? result : object_vouch(object, check_contents(probe, object, err), err);
}

/* A probe without FILE may match any library, and all their debug files would take gigabytes. */
bool probe_wants_debug_file(const struct probe_spec *probe, struct object *object)
{
	if (probe->file.glob.text)
		return probe_matches_file(probe, object);
	if (object_is_program(object))
		return true;
	return probe->kind != PROBE_LINE && functions_exist(probe, object, NULL) > 0;
}
