#include "backend/uprobe/discovery.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "arch/cpu.h"
#include "backend/uprobe/patch_conflicts.h"
#include "base/safe_open.h"
#include "base/shortage.h"
#include "base/text.h"
#include "dwarf/close.h"
#include "elf/open.h"
#include "proc/mapped_file.h"
#include "proc/moved_code.h"
#include "resolve/file_sites.h"
#include "shm/arena_name.h"

/* A result for a file whose process has ended, and to which no path leads. */
#define FILE_IS_GONE 1

/* The files that have been searched are forgotten once there are this many. */
#define MOST_SEEN 4096

/* Makes uprobes of one probe's new sites in a file. */
static int take_sites(struct discovery *discovery, struct file *file, const struct site_list *sites,
		      struct error *err)
{
	struct uprobe_set *set = discovery->uprobes;
	struct uprobe_file *kept = uprobe_set_file(set, file);
	bool had_uprobes = kept && kept->first_uprobes.count;
	size_t first = set->all.count;
	int result = 0;

	/* Placing one site may refuse another, which the session has to know by then. */
	vec_each(site, sites)
		if (!uprobe_set_add(set, *site))
			return fail_memory(err);
	uprobe_set_report(set);
	for (size_t i = first; result == 0 && i < set->all.count; i++) {
		result = cancel_check(&discovery->session->cancel, err);
		if (result == 0)
			result = placer_place(discovery->placer, set->all.items[i], err);
	}
	kept = uprobe_set_file(set, file);
	if (had_uprobes || !kept || !kept->first_uprobes.count)
		return result;
	moved_sites_foresee(discovery->moved_sites, file->object);
	return rewrites_guard(discovery->rewrites, kept) ? result : fail_memory(err);
}

static int resolve(struct discovery *discovery, struct file *file, struct error *err)
{
	AUTO_VEC struct site_list added = {0};
	struct error why;
	int result = 0, tried;

	uprobe_set_update_states(discovery->uprobes);
	while (result == 0 &&
	       (tried = registry_resolve_next(&discovery->uprobes->registry, file, &added, &why))) {
		if (cancel_is_requested(&discovery->session->cancel))
			return cancel_check(&discovery->session->cancel, err);
		if (tried < 0)
			session_warn_of(&discovery->session->state, 0, &why,
					"some sites may be missing");
		result = take_sites(discovery, file, &added, err);
	}
	return result;
}

/* Takes over `object`. The first `resolved` probes are known to have no site in it. */
static int take_object(struct discovery *discovery, struct object *object, size_t resolved,
		       bool is_mapped, struct error *err)
{
	struct registry *registry = &discovery->uprobes->registry;
	struct file *file;

	if (!cpu_runs(object_facts(object)->machine, object_facts(object)->is_64_bit)) {
		object_close(object);
		return 0;
	}
	object_set_debug_dirs(object, &discovery->session->debug_dirs);
	object_set_cancel(object, &discovery->session->cancel);

	int result = registry_use_file(registry, object, &file, err);

	if (result < 0)
		return result;
	if (!file->probes_resolved)
		file->probes_resolved = (uint32_t)resolved;
	result = resolve(discovery, file, err);

	struct uprobe_file *kept = uprobe_set_file(discovery->uprobes, file);

	if (kept)
		kept->is_mapped |= is_mapped;
	registry_release_file(registry, file);
	return result;
}

/* The object gets `name`, or else the name that a process which maps the file would show. */
static struct object *open_path(int directory_fd, const char *path, const char *name)
{
	AUTO_CLOSE int place = openat(directory_fd, path, O_PATH | O_CLOEXEC);
	struct stat status;
	struct object *object = NULL;
	char link[32], real[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", place);

	ssize_t length = place < 0 ? -1 : readlink(link, real, sizeof(real) - 1);
	int fd = length < 0 || fstat(place, &status) < 0 ? -1
							 : path_open_pinned(place, path, &status);

	if (fd < 0)
		return NULL;
	real[length] = 0;
	return object_open_fd(fd, name ? name : real, &object, NULL) == 0 ? object : NULL;
}

static int take_if_there(struct discovery *discovery, int directory_fd, const char *path,
			 const char *name, struct error *err)
{
	shortage_watch();

	struct object *object = open_path(directory_fd, path, name);

	return object ? take_object(discovery, object, 0, false, err) : shortage_check(path, err);
}

static int start_of_path(const struct uprobe_probe *probe)
{
	return probe->public->directory_fd >= 0 ? probe->public->directory_fd : AT_FDCWD;
}

/* The file may be mapped only later, and in a container the path means the target's own. */
static int take_path(struct discovery *discovery, const struct uprobe_probe *probe,
		     struct error *err)
{
	const char *path = probe_path(probe->spec);
	int result = take_if_there(discovery, start_of_path(probe), path, NULL, err);

	vec_each(target, &discovery->session->targets) {
		AUTO_FREE char *there = format_new("/proc/%d/root%s", target->pid, path);

		if (result == 0 && path[0] == '/')
			result = there ? take_if_there(discovery, AT_FDCWD, there, path, err)
				       : fail_memory(err);
	}
	return result;
}

/* A file that has been rewritten has the same key, and has to be searched again. */
static void forget_seen_files(struct discovery *discovery)
{
	map_free(&discovery->seen_files);
	discovery->stale_files = discovery->uprobes->stale_files;
}

int discovery_renew(struct discovery *discovery, struct error *err)
{
	int result = 0;

	forget_seen_files(discovery);
	vec_each(probe, &discovery->uprobes->probes)
		if (result == 0 && probe->public->state != PROBE_REMOVED && probe_path(probe->spec))
			result = take_path(discovery, probe, err);
	return result < 0 ? result : discovery_scan(discovery, err);
}

static int add_probe(struct discovery *discovery, struct error *err)
{
	struct uprobe_set *set = discovery->uprobes;
	int result = uprobe_set_add_probe(set, err);

	if (result < 0)
		return result;

	const struct uprobe_probe *probe = &set->probes.items[set->probes.count - 1];

	if (probe->public->state == PROBE_REMOVED)
		return 0;
	if (probe_path(probe->spec))
		return take_path(discovery, probe, err);
	if (!discovery->session->all_processes)
		return 0;
	return fail(err, EINVAL,
		    "to trace every process, %s has to name its file by a path, as in "
		    "usdt:/usr/bin/PROGRAM:PROVIDER:NAME",
		    probe->public->text);
}

int discovery_add_probes(struct discovery *discovery, struct error *err)
{
	const struct uprobe_set *set = discovery->uprobes;
	int result = 0;

	while (result == 0 && set->probes.count < discovery->session->state.probes.count)
		result = add_probe(discovery, err);
	for (size_t i = 0; result == 0 && i < set->files.count; i++)
		result = resolve(discovery, set->files.items[i]->file, err);
	return result;
}

struct object *discovery_open_after_exit(const struct mapping *mapping)
{
	struct object *object = open_path(AT_FDCWD, mapping->path, mapping->path);
	struct stat status;

	if (object && (fstat(object_fd(object), &status) < 0 || status.st_ino != mapping->inode))
		object_close(take_pointer(object));
	return object;
}

static uint64_t key_of(const struct mapping *mapping, uint64_t generation)
{
	uint64_t numbers[] = {mapping->device, mapping->inode, generation};

	return hash_bytes(hash_bytes(0, numbers, sizeof(numbers)), mapping->path,
			  strlen(mapping->path));
}

/* Returns 0, FILE_IS_GONE or a negative errno. */
static int take_mapping(struct discovery *discovery, pid_t pid, const struct mapping *mapping,
			uint64_t generation, struct error *err)
{
	uint64_t key = key_of(mapping, generation);
	struct object *object = NULL;
	size_t resolved;
	struct error why;

	if (discovery->stale_files != discovery->uprobes->stale_files)
		forget_seen_files(discovery);
	if (!map_get_index(&discovery->seen_files, key, &resolved))
		resolved = 0;
	if (!mapping->executable || !mapping->inode || mapping->shared ||
	    arena_is_named(mapping->path) || resolved == discovery->uprobes->probes.count)
		return 0;

	int result = mapping_open_original(pid, mapping, &object, &why);

	if (is_shortage(result))
		return fail(err, -result, "%s", why.text);
	if (result < 0)
		object = discovery_open_after_exit(mapping);
	if (!object && result == -ESRCH)
		return FILE_IS_GONE;
	if (!object && result != -ENOEXEC) {
		discovery->uprobes->registry.unread = why;
		session_warn(&discovery->session->state, pid, "%s; it is not traced", why.text);
	}
	if (!map_put_index(&discovery->seen_files, key, discovery->uprobes->probes.count)) {
		object_close(object);
		return fail_memory(err);
	}
	return object ? take_object(discovery, object, resolved, true, err) : 0;
}

static void warn_if_late(struct discovery *discovery, size_t first_uprobe, pid_t pid,
			 const char *path)
{
	for (size_t i = first_uprobe; i < discovery->uprobes->all.count; i++) {
		uint32_t id = discovery->uprobes->all.items[i]->listed->probe->id;

		if (!discovery->uprobes->probes.items[id].is_armed)
			continue;
		discovery->session->state.incomplete = true;
		session_warn(
			&discovery->session->state, pid,
			"%s was armed late, after process %d had mapped it, so its first hits may "
			"be missing; name the file by its path in the probe, or use the jump "
			"backend",
			path, pid);
		return;
	}
}

/* A file whose code has all been moved has no executable mapping left to be found by. */
static int take_origin(struct discovery *discovery, pid_t pid, const struct maps *maps,
		       const struct mapping *mapping, struct error *err)
{
	const struct mapping *origin = moved_code_origin(maps, mapping);

	if (!origin)
		return 0;

	struct mapping as_code = *origin;

	as_code.executable = true;
	return take_mapping(discovery, pid, &as_code, 0, err);
}

int discovery_scan(struct discovery *discovery, struct error *err)
{
	struct maps maps = {0};
	struct tracked_process *process;
	int result = 0;

	map_each(process, &discovery->tracker->processes) {
		struct error why;
		pid_t tid = process_live_thread(process->pid);
		int code = maps_read(&maps, tid, &why);

		if (result == 0 && is_shortage(code))
			result = fail(err, -code, "%s", why.text);
		for (size_t i = 0; code == 0 && result == 0 && i < maps.mappings.count; i++) {
			const struct mapping *mapping = &maps.mappings.items[i];
			size_t before = discovery->uprobes->all.count;
			int taken = take_mapping(discovery, process->pid, mapping, 0, err);

			if (taken == 0)
				taken = take_origin(discovery, process->pid, &maps, mapping, err);
			result = MIN(taken, 0);
			if (process->is_traced)
				warn_if_late(discovery, before, process->pid, mapping->path);
		}
		if (code == 0 && result == 0)
			result =
				patch_conflicts_check(discovery->uprobes, process, tid, &maps, err);
		if (code == 0 && result == 0)
			moved_sites_check(discovery->moved_sites, process->pid, &maps);
	}
	maps_free(&maps);
	if (discovery->session->all_processes)
		moved_sites_check_everybody(discovery->moved_sites);
	else
		moved_sites_refuse(discovery->moved_sites);
	return result;
}

/* A probe with a path has all its sites already; any other might have matched there. */
static void warn_of_gone_file(struct discovery *discovery, pid_t pid, const char *path)
{
	vec_each(probe, &discovery->uprobes->probes) {
		if (discovery->warned_of_gone_file || !probe->is_armed || probe_path(probe->spec))
			continue;
		discovery->warned_of_gone_file = discovery->session->state.incomplete = true;
		session_warn(
			&discovery->session->state, pid,
			"%s was gone, with process %d, before it could be searched, so any hits "
			"in such files are missing; use the jump backend",
			path, pid);
	}
}

void discovery_take_late(struct discovery *discovery, pid_t pid, const struct mapping *mapping,
			 uint64_t generation)
{
	size_t before = discovery->uprobes->all.count;
	const struct uprobe_set *set = discovery->uprobes;
	size_t files_before = set->files.count;
	struct error err;

	rewrites_check(discovery->rewrites, mapping->inode);
	if (discovery->seen_files.count > MOST_SEEN)
		forget_seen_files(discovery);

	int result = take_mapping(discovery, pid, mapping, generation, &err);

	/* When every process is traced, there is no telling which map the file. */
	if (set->files.count > files_before && !discovery->session->all_processes &&
	    !vec_push(&discovery->late_files->all,
		      (struct late_file){set->files.items[files_before],
					 key_of(mapping, generation)}))
		session_out_of_memory(&discovery->session->state);
	if (result == FILE_IS_GONE)
		warn_of_gone_file(discovery, pid, mapping->path);
	if (result < 0) {
		discovery->session->state.incomplete = true;
		session_warn(&discovery->session->state, pid, "%s is not traced: %s", mapping->path,
			     err.text);
	}
	warn_if_late(discovery, before, pid, mapping->path);
}

void discovery_free(struct discovery *discovery)
{
	map_free(&discovery->seen_files);
}
