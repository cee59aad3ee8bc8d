#include "backend/uprobe/moved.h"

#include <dirent.h>

#include "backend/uprobe/uprobes.h"
#include "proc/moved_code.h"

static bool may_have_moved_code(const struct maps *maps)
{
	vec_each(mapping, &maps->mappings)
		if (moved_code_origin(maps, mapping))
			return true;
	return false;
}

static void warn(struct kernel *kernel, pid_t pid, const struct probed_file *file)
{
	uint64_t key = hash_mix(hash_mix(0, (uint64_t)pid), (uintptr_t)file);

	kernel->session->state.incomplete = true;
	if (map_get(&kernel->warned_of_moved_code, key))
		return;
	if (!map_put(&kernel->warned_of_moved_code, key, kernel))
		session_out_of_memory(&kernel->session->state);
	session_warn(
		&kernel->session->state, pid,
		"process %d has moved code of %s to anonymous memory, where the kernel's uprobes "
		"see no hits; use the jump backend",
		pid, object_path(file->object));
}

void moved_check(struct kernel *kernel, pid_t pid, const struct maps *maps)
{
	bool is_suspect = may_have_moved_code(maps);

	vec_each(each, &kernel->uprobes) {
		struct uprobe *uprobe = *each;

		if (uprobe->is_refused || uprobe->known->probe->raise_only ||
		    uprobe->known->probe->state == PROBE_REMOVED || uprobe->file->is_stale ||
		    (uprobe->was_seen_in_file && !is_suspect))
			continue;

		enum code_backing backing =
			moved_code_at(maps, uprobe->file->object, uprobe->file->identity.st_ino,
				      uprobe->known->site.link_address);

		uprobe->was_seen_in_file |= backing == CODE_IN_FILE;
		uprobe->was_seen_moved |= backing == CODE_MOVED;
		if (backing == CODE_MOVED)
			warn(kernel, pid, uprobe->file);
	}
}

void moved_check_everybody(struct kernel *kernel)
{
	DIR *proc = opendir("/proc");
	struct maps maps = {0};

	if (!proc)
		return;
	for (const struct dirent *entry; (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && maps_read(&maps, pid, NULL) == 0 && may_have_moved_code(&maps))
			moved_check(kernel, pid, &maps);
	}
	maps_free(&maps);
	closedir(proc);
}

/* Armed, it would also kill the next process that starts that program and copies the breakpoint. */
void moved_refuse(struct kernel *kernel)
{
	vec_each(probe, &kernel->probes) {
		vec_each(uprobe, &probe->fresh)
			if ((*uprobe)->was_seen_moved && !(*uprobe)->was_seen_in_file)
				uprobe_give_up(kernel, *uprobe,
					       "the process has moved this code to anonymous "
					       "memory, where a kernel uprobe never fires");
		vec_keep(uprobe, &probe->fresh, !(*uprobe)->is_refused);
	}
}

void moved_foresee(struct kernel *kernel, struct probed_file *file)
{
	if (kernel->session->choice == SDTRACE_BACKEND_AUTO && moved_code_is_likely(file->object))
		session_warn(
			&kernel->session->state, 0,
			"%s has what it takes to move its code to huge pages, and a process that "
			"does so under a kernel uprobe dies of SIGTRAP; only the jump and ptrace "
			"backends follow such a move",
			object_path(file->object));
}
