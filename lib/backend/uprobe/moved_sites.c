#include "backend/uprobe/moved_sites.h"

#include <dirent.h>

#include "proc/moved_code.h"

static bool may_have_moved_code(const struct maps *maps)
{
	vec_each(mapping, &maps->mappings)
		if (moved_code_origin(maps, mapping))
			return true;
	return false;
}

static void warn(struct moved_sites *moved, pid_t pid, const struct file *file)
{
	struct session_state *state = &moved->uprobes->session->state;
	uint64_t key = hash_mix(hash_mix(0, (uint64_t)pid), (uintptr_t)file);

	state->incomplete = true;
	if (map_get(&moved->warned, key))
		return;
	if (!map_put(&moved->warned, key, moved))
		session_out_of_memory(state);
	session_warn(
		state, pid,
		"process %d has moved code of %s to anonymous memory, where the kernel's uprobes "
		"see no hits; use the jump backend",
		pid, object_path(file->object));
}

void moved_sites_check(struct moved_sites *moved, pid_t pid, const struct maps *maps)
{
	bool is_suspect = may_have_moved_code(maps);

	vec_each(each, &moved->uprobes->all) {
		struct uprobe *uprobe = *each;

		if (uprobe_is_refused(uprobe) || uprobe->listed->probe->raise_only ||
		    uprobe->listed->probe->state == PROBE_REMOVED || uprobe_is_stale(uprobe) ||
		    (uprobe->was_seen_in_file && !is_suspect))
			continue;

		enum code_backing backing = moved_code_at(maps, uprobe_object(uprobe),
							  uprobe->site->file->identity.st_ino,
							  uprobe->spec->link_address);

		uprobe->was_seen_in_file |= backing == CODE_IN_FILE;
		uprobe->was_seen_moved |= backing == CODE_MOVED;
		if (backing == CODE_MOVED)
			warn(moved, pid, uprobe->site->file);
	}
}

void moved_sites_check_everybody(struct moved_sites *moved)
{
	DIR *proc = opendir("/proc");
	struct maps maps = {0};

	if (!proc)
		return;
	for (const struct dirent *entry; (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && maps_read(&maps, pid, NULL) == 0 && may_have_moved_code(&maps))
			moved_sites_check(moved, pid, &maps);
	}
	maps_free(&maps);
	closedir(proc);
}

/*
 * A uprobe in moved code would also kill the next process that moves the code, breakpoint and all.
 */
void moved_sites_refuse(struct moved_sites *moved)
{
	vec_each(each, &moved->uprobes->all) {
		const struct uprobe *uprobe = *each;

		if (uprobe->was_seen_moved && !uprobe->was_seen_in_file && !uprobe->is_in_event &&
		    uprobe_is_live(uprobe))
			uprobe_give_up(
				moved->uprobes, uprobe,
				"the process has moved this code to anonymous memory, where a "
				"kernel uprobe never fires");
	}
}

void moved_sites_foresee(struct moved_sites *moved, struct object *object)
{
	struct session *session = moved->uprobes->session;

	if (session->choice == SDTRACE_BACKEND_AUTO && moved_code_is_likely(object))
		session_warn(
			&session->state, 0,
			"%s has what it takes to move its code to huge pages, and a process that "
			"does so under a kernel uprobe dies of SIGTRAP; only the jump and ptrace "
			"backends follow such a move",
			object_path(object));
}

void moved_sites_free(struct moved_sites *moved)
{
	map_free(&moved->warned);
}
