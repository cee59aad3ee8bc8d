#include "monitor/hazards.h"

#include <stdio.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "monitor/thread.h"
#include "plan/payload.h"
#include "process/status.h"

#define THREADS_TO_CHECK 16

void hazards_of_file(struct space *space, struct object *object)
{
	const struct object_facts *facts = object_facts(object);
	bool may_have_it =
		facts->soname ? strstr(facts->soname, "san") != NULL : facts->interpreter != NULL;
	struct symbol symbol;

	if (may_have_it && object_find_symbol(object, "__lsan_do_leak_check", &symbol) == 0)
		monitor_warn(space->monitor, space_pid(space),
			     "%s has LeakSanitizer, which uses ptrace itself and fails a traced "
			     "program at "
			     "its exit; set LSAN_OPTIONS=detect_leaks=0",
			     object_path(object));
}

void hazards_of_program(struct monitor *monitor, pid_t pid, const char *path)
{
	char link[64];
	struct status status;
	struct statvfs mount;
	struct stat file;

	/* The link is closed to us if the program cannot be read; its path may still serve. */
	snprintf(link, sizeof(link), "/proc/%d/exe", pid);

	const char *program = stat(link, &file) == 0 ? link : path;

	if (stat(program, &file) < 0 || status_read(pid, &status, NULL) < 0)
		return;

	const char *lost = NULL;

	if (file.st_mode & S_ISUID && status.uid[1] != file.st_uid)
		lost = "is set-uid";
	else if (file.st_mode & S_ISGID && status.gid[1] != file.st_gid)
		lost = "is set-gid";
	else if (!status.capabilities && getxattr(program, "security.capability", NULL, 0) > 0)
		lost = "has file capabilities";
	if (lost && !(statvfs(program, &mount) == 0 && mount.f_flag & ST_NOSUID))
		monitor_warn(monitor, pid,
			     "%s %s, but loses that privilege when it is traced; trace it as root",
			     path, lost);
}

static bool would_be_reset(const struct status *status, int signal)
{
	return (status->ignored | (status->blocked & status->caught)) & signal_bit(signal);
}

void hazards_of_signals(struct space *space)
{
	bool traps = false, faults = false;
	struct status status;

	vec_each(patch, &space->armed.patches)
		traps |= !patch->is_jump;
	vec_each(binding, &space->armed.bindings)
		faults |= space->armed.captures.count && payload_has_faults(&(*binding)->site.plan);
	for (size_t i = 0; (traps || faults) && i < MIN(space->threads.count, THREADS_TO_CHECK);
	     i++) {
		if (status_read(space->threads.items[i]->tid, &status, NULL) < 0)
			continue;
		if (traps && would_be_reset(&status, SIGTRAP))
			monitor_warn(
				space->monitor, status.pid,
				"the process blocks or ignores SIGTRAP, and a breakpoint makes the "
				"kernel reset that signal to its default; jumps avoid this");
		if (faults && would_be_reset(&status, SIGSEGV))
			monitor_warn(space->monitor, status.pid,
				     "the process blocks or ignores SIGSEGV, and a field that "
				     "reads unmapped "
				     "memory makes the kernel reset that signal to its default");
	}
}
