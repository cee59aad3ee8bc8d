#include "backend/uprobe/catalog.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "arch/cpu.h"
#include "backend/uprobe/moved.h"
#include "backend/uprobe/patch_conflicts.h"
#include "backend/uprobe/process_tracker.h"
#include "backend/uprobe/rewrites.h"
#include "backend/uprobe/shadow_stacks.h"
#include "backend/uprobe/uprobes.h"
#include "base/shortage.h"
#include "base/text.h"
#include "elf/regular.h"
#include "proc/moved_code.h"
#include "shm/arena_name.h"

/* Its process has ended, and no path leads to it. */
#define FILE_IS_GONE 1

static void file_free(struct probed_file *file)
{
	decoded_file_free(&file->decoded);
	object_close(file->object);
	map_free(&file->counters);
	free(file);
}

/* Takes over `object`. The kernel knows a file by its inode, so other names are the same file. */
static struct probed_file *file_for(struct kernel *kernel, struct object *object, size_t resolved)
{
	struct stat identity;

	if (fstat(object_fd(object), &identity) < 0) {
		object_close(object);
		return NULL;
	}
	vec_each(known, &kernel->files) {
		if ((*known)->identity.st_dev == identity.st_dev &&
		    (*known)->identity.st_ino == identity.st_ino) {
			object_close(object);
			return *known;
		}
	}

	struct probed_file *file = malloc(sizeof(*file));

	if (!file || !vec_push(&kernel->files, file)) {
		free(file);
		object_close(object);
		return NULL;
	}
	*file = (struct probed_file){
		.object = object, .identity = identity, .probes_resolved = resolved};
	known_names_add(&kernel->names, object, NULL); /* only suggestions depend on it */
	return file;
}

static int resolve(struct kernel *kernel, struct probed_file *file, struct error *err)
{
	int result = 0;

	while (result == 0 && file->probes_resolved < kernel->probes.count) {
		struct kernel_probe *probe = &kernel->probes.items[file->probes_resolved++];
		size_t first = kernel->uprobes.count;
		bool had_uprobes = file->counters.count;
		struct sites sites = {0};
		struct error why;

		if (probe->public->state == PROBE_REMOVED)
			continue;
		if (probe_resolve(probe->parsed, file->object, &sites, &why) < 0)
			session_warn_of(&kernel->session->state, 0, &why,
					"some sites may be missing");
		for (size_t i = 0; result == 0 && i < sites.count; i++)
			result = uprobes_add(kernel, probe, file, &sites.items[i], err);
		uprobes_refuse_unsure_entries(kernel, probe, first);
		if (!had_uprobes && file->counters.count) {
			rewrites_guard(file);
			moved_foresee(kernel, file);
		}
		sites_free(&sites);
	}
	return result;
}

/* Takes over `object`. The first `resolved` probes are known to have no site in it. */
static int take_object(struct kernel *kernel, struct object *object, size_t resolved,
		       bool is_mapped, struct error *err)
{
	if (!cpu_runs(object_facts(object)->machine, object_facts(object)->is_64_bit)) {
		object_close(object);
		return 0;
	}

	object_set_debug_dirs(object, &kernel->session->debug_dirs);

	size_t files = kernel->files.count, uprobes = kernel->uprobes.count;
	struct probed_file *file = file_for(kernel, object, resolved);

	if (!file)
		return fail_memory(err);
	file->is_mapped |= is_mapped;

	int result = resolve(kernel, file, err);

	if (kernel->files.count > files && kernel->uprobes.count == uprobes)
		file_free(kernel->files.items[--kernel->files.count]);
	return result;
}

/* Under the name that a process which maps it would show. */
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

static int take_if_there(struct kernel *kernel, int directory_fd, const char *path,
			 const char *name, struct error *err)
{
	shortage_watch();

	struct object *object = open_path(directory_fd, path, name);

	return object ? take_object(kernel, object, 0, false, err) : shortage_check(path, err);
}

static int start_of_path(const struct kernel_probe *probe)
{
	return probe->public->directory_fd >= 0 ? probe->public->directory_fd : AT_FDCWD;
}

/* The file may be mapped only later, and in a container the path means the target's own. */
static int take_path(struct kernel *kernel, const struct kernel_probe *probe, struct error *err)
{
	const char *path = probe_path(probe->parsed);
	int result = take_if_there(kernel, start_of_path(probe), path, NULL, err);

	vec_each(target, &kernel->session->targets) {
		AUTO_FREE char *there = format_new("/proc/%d/root%s", target->pid, path);

		if (result == 0 && path[0] == '/')
			result = there ? take_if_there(kernel, AT_FDCWD, there, path, err)
				       : fail_memory(err);
	}
	return result;
}

static int bind_path(struct kernel *kernel, const struct kernel_probe *probe, struct error *err)
{
	int result = probe_bind_path(probe->parsed, start_of_path(probe), err);

	return result < 0 || !probe_path(probe->parsed) ? result : take_path(kernel, probe, err);
}

int catalog_renew(struct kernel *kernel, struct error *err)
{
	int result = 0;

	vec_each(probe, &kernel->probes)
		if (result == 0 && probe->public->state != PROBE_REMOVED &&
		    probe_path(probe->parsed))
			result = take_path(kernel, probe, err);
	return result < 0 ? result : catalog_scan(kernel, err);
}

int catalog_add_probes(struct kernel *kernel, struct error *err)
{
	const struct session_state *state = &kernel->session->state;
	int result = 0;

	while (result == 0 && kernel->probes.count < state->probes.count) {
		struct kernel_probe probe = {.public = state->probes.items[kernel->probes.count]};

		if (!vec_reserve(&kernel->probes, 1))
			return fail_memory(err);
		result = probe_parse(probe.public->text, &probe.parsed, err);
		if (result < 0)
			return result;
		kernel->probes.items[kernel->probes.count++] = probe;
		if (probe.public->state == PROBE_REMOVED)
			continue;
		if (probe_path(probe.parsed) || !kernel->session->all_processes)
			result = bind_path(kernel, &probe, err);
		else
			result = fail(
				err, EINVAL,
				"to trace every process, %s has to name its file by a path, as "
				"in usdt:/usr/bin/PROGRAM:PROVIDER:NAME",
				probe.public->text);
	}
	vec_each(file, &kernel->files)
		if (result == 0)
			result = resolve(kernel, *file, err);
	return result;
}

struct object *catalog_open_after_exit(const struct mapping *mapping)
{
	struct object *object = open_path(AT_FDCWD, mapping->path, mapping->path);
	struct stat status;

	if (object && (fstat(object_fd(object), &status) < 0 || status.st_ino != mapping->inode))
		object_close(take_pointer(object));
	return object;
}

/* Returns 0, FILE_IS_GONE or a negative errno. */
static int take_mapping(struct kernel *kernel, pid_t pid, const struct mapping *mapping,
			uint64_t generation, struct error *err)
{
	uint64_t numbers[] = {mapping->device, mapping->inode, generation};
	uint64_t key = hash_bytes(hash_bytes(0, numbers, sizeof(numbers)), mapping->path,
				  strlen(mapping->path));
	struct object *object = NULL;
	size_t resolved;
	struct error why;

	if (!map_get_index(&kernel->seen_files, key, &resolved))
		resolved = 0;
	if (!mapping->executable || !mapping->inode || mapping->shared ||
	    arena_is_named(mapping->path) || resolved == kernel->probes.count)
		return 0;

	int result = mapping_open_original(pid, mapping, &object, &why);

	if (is_shortage(result))
		return fail(err, -result, "%s", why.text);
	if (result < 0)
		object = catalog_open_after_exit(mapping);
	if (!object && result == -ESRCH)
		return FILE_IS_GONE;
	if (!object && result != -ENOEXEC) {
		kernel->unread = why;
		session_warn(&kernel->session->state, pid, "%s; it is not traced", why.text);
	}
	if (!map_put_index(&kernel->seen_files, key, kernel->probes.count)) {
		object_close(object);
		return fail_memory(err);
	}
	return object ? take_object(kernel, object, resolved, true, err) : 0;
}

static void warn_if_late(struct kernel *kernel, size_t first_uprobe, pid_t pid, const char *path)
{
	for (size_t i = first_uprobe; i < kernel->uprobes.count; i++) {
		uint32_t id = kernel->uprobes.items[i]->known->probe->id;

		if (!kernel->probes.items[id].is_armed)
			continue;
		kernel->session->state.incomplete = true;
		session_warn(
			&kernel->session->state, pid,
			"%s was armed late, after process %d had mapped it, so its first hits may "
			"be missing; name the file by its path in the probe, or use the jump "
			"backend",
			path, pid);
		return;
	}
}

/* A file whose code has all been moved has no executable mapping left to be found by. */
static int take_origin(struct kernel *kernel, pid_t pid, const struct maps *maps,
		       const struct mapping *mapping, struct error *err)
{
	const struct mapping *origin = moved_code_origin(maps, mapping);

	if (!origin)
		return 0;

	struct mapping as_code = *origin;

	as_code.executable = true;
	return take_mapping(kernel, pid, &as_code, 0, err);
}

int catalog_scan(struct kernel *kernel, struct error *err)
{
	struct maps maps = {0};
	struct followed *process;
	int result = 0;

	map_each(process, &kernel->processes) {
		struct error why;
		pid_t tid = process_live_thread(process->pid);
		int code = maps_read(&maps, tid, &why);

		if (result == 0 && is_shortage(code))
			result = fail(err, -code, "%s", why.text);
		for (size_t i = 0; code == 0 && result == 0 && i < maps.mappings.count; i++) {
			const struct mapping *mapping = &maps.mappings.items[i];
			size_t before = kernel->uprobes.count;
			int taken = take_mapping(kernel, process->pid, mapping, 0, err);

			if (taken == 0)
				taken = take_origin(kernel, process->pid, &maps, mapping, err);
			result = MIN(taken, 0);
			if (process->is_traced)
				warn_if_late(kernel, before, process->pid, mapping->path);
		}
		if (code == 0 && result == 0)
			result = rivals_check(kernel, process, tid, &maps, err);
		if (code == 0 && result == 0)
			result = shadow_stacks_check(kernel, process, tid, err);
		if (code == 0 && result == 0)
			moved_check(kernel, process->pid, &maps);
	}
	maps_free(&maps);
	if (kernel->session->all_processes)
		moved_check_everybody(kernel);
	else
		moved_refuse(kernel);
	return result;
}

/* A probe with a path has all its sites already; any other might have matched there. */
static void warn_of_gone_file(struct kernel *kernel, pid_t pid, const char *path)
{
	vec_each(probe, &kernel->probes) {
		if (kernel->warned_of_gone_file || !probe->is_armed || probe_path(probe->parsed))
			continue;
		kernel->warned_of_gone_file = kernel->session->state.incomplete = true;
		session_warn(
			&kernel->session->state, pid,
			"%s was gone, with process %d, before it could be searched, so any hits "
			"in such files are missing; use the jump backend",
			path, pid);
	}
}

void catalog_take_late(struct kernel *kernel, pid_t pid, const struct mapping *mapping,
		       uint64_t generation)
{
	size_t before = kernel->uprobes.count;
	struct error err;

	vec_each(file, &kernel->files)
		if (mapping->inode == (*file)->identity.st_ino)
			rewrites_check(kernel, *file);

	int result = take_mapping(kernel, pid, mapping, generation, &err);

	if (result == FILE_IS_GONE)
		warn_of_gone_file(kernel, pid, mapping->path);
	if (result < 0) {
		kernel->session->state.incomplete = true;
		session_warn(&kernel->session->state, pid, "%s is not traced: %s", mapping->path,
			     err.text);
	}
	warn_if_late(kernel, before, pid, mapping->path);
}

int catalog_explain(const struct kernel *kernel, const struct sdtrace_probe *probe,
		    struct error *err)
{
	if (probe->sites.count)
		return fail(err, ENOTSUP, "no site of %s can be armed: %s",
			    probe->sites.items[0]->public.name,
			    probe->sites.items[0]->public.reason);
	if (probe->id >= kernel->probes.count)
		return fail(err, ENOENT, "%s was never looked for", probe->text);
	probe_explain_no_match(kernel->probes.items[probe->id].parsed, &kernel->names, err);
	if (kernel->unread.code)
		return fail(err, ENOENT, "%s; not all files were searched: %s", err->text,
			    kernel->unread.text);
	return -ENOENT;
}

void catalog_forget_files(struct kernel *kernel)
{
	vec_each(file, &kernel->files)
		file_free(*file);
	vec_free(&kernel->files);
	map_free(&kernel->warned_of_moved_code);
	map_free(&kernel->seen_files);
}
