#include "backend/kernel/suitable.h"

#include <stdio.h>

#include "process/status.h"

/* Beyond this, defining and removing them takes the kernel seconds. */
#define MOST_SITES 2000

bool kernel_probes_a_loader(const struct kernel *kernel)
{
	vec_each(file, &kernel->files) {
		const struct object_facts *facts = object_facts((*file)->object);

		if (kernel->session->commands.count && (*file)->is_mapped &&
		    facts->position_independent && !facts->interpreter)
			return true;
	}
	return false;
}

/* By the names that it imports, which lie in the first segment. */
static bool runs_other_programs(const struct object *program)
{
	static const char *const calls[] = {"execv", "execl", "posix_spawn", "popen", "system"};
	size_t count;
	const struct segment *first = object_segments(program, &count);

	for (size_t i = 0; count && i < ARRAY_SIZE(calls); i++)
		if (memmem(first->bytes, first->file_size, calls[i], strlen(calls[i])))
			return true;
	return false;
}

static bool has_site_in(const struct kernel *kernel, const struct kernel_probe *probe,
			const struct stat *identity)
{
	vec_each(uprobe, &kernel->uprobes)
		if ((*uprobe)->known->probe == probe->public &&
		    (*uprobe)->file->identity.st_dev == identity->st_dev &&
		    (*uprobe)->file->identity.st_ino == identity->st_ino)
			return true;
	return false;
}

/*
 * A probe that matches only the libraries of a shell, or of env, is meant for what that runs. So is
 * one on a function that every program has.
 */
static bool may_be_wrapper(const struct kernel *kernel, const struct kernel_probe *probe, pid_t pid)
{
	struct object *program;
	struct stat identity;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	if (object_open(path, &program, NULL) < 0)
		return true;

	bool is_wrapper =
		fstat(object_fd(program), &identity) < 0 ||
		(runs_other_programs(program) &&
		 (probe_names_any_code(probe->parsed) || !has_site_in(kernel, probe, &identity)));

	object_close(program);
	return is_wrapper;
}

static const char *shortcoming_of_probe(const struct kernel *kernel,
					const struct kernel_probe *probe)
{
	if (probe->public->sites.count == 0)
		return "matches nothing yet, and a file that comes later is armed late";
	if (probe->needs_monitor)
		return "has a semaphore that it takes ptrace to raise";
	vec_each(known, &probe->public->sites)
		if ((*known)->site.flow.resolver && kernel->session->targets.count)
			return "names an IFUNC, whose choice was made before the attach";
	if (probe_path(probe->parsed))
		return NULL;
	if (probe_is_open_ended(probe->parsed))
		return "may match files that come later, which are armed late";
	vec_each(command, &kernel->session->commands)
		if (may_be_wrapper(kernel, probe, *command))
			return "may be meant for a program that the command runs, which is armed "
			       "late";
	return NULL;
}

static const struct probed_file *find_privileged_program(const struct kernel *kernel)
{
	vec_each(file, &kernel->files)
		if (!(*file)->is_mapped && (*file)->identity.st_mode & (S_ISUID | S_ISGID))
			return *file;
	return NULL;
}

bool kernel_falls_short(const struct kernel *kernel, struct error *why)
{
	const struct probed_file *privileged = find_privileged_program(kernel);
	size_t count = 0;

	if (privileged)
		return fail(why, ENOTSUP, "it loses sight of a process that runs the set-uid %s",
			    object_path(privileged->object));
	if (kernel->session->settings.lossless)
		return fail(why, ENOTSUP, "it cannot make the target wait for the reader");
	if (kernel->session->settings.stacks)
		return fail(why, ENOTSUP, "it cuts a stack at any page that is not in memory");
	vec_each(probe, &kernel->probes) {
		if (probe->public->state == PROBE_REMOVED)
			continue;

		const char *shortcoming = shortcoming_of_probe(kernel, probe);

		if (shortcoming)
			return fail(why, ENOTSUP, "%s %s", probe->public->text, shortcoming);
		count++;
	}
	if (kernel->uprobes.count > MOST_SITES)
		return fail(why, ENOTSUP, "the kernel is slow to take %zu sites",
			    kernel->uprobes.count);
	vec_each(uprobe, &kernel->uprobes)
		if ((*uprobe)->is_inexact)
			return fail(why, ENOTSUP, "it cannot %s %s",
				    (*uprobe)->is_refused ? "arm every site of"
							  : "fetch every field of",
				    (*uprobe)->known->public.name);
	return count == 0 && fail(why, ENOTSUP, "the probes are not known yet");
}

bool session_permits_ptrace(const struct session *session)
{
	vec_each(target, &session->targets) {
		/* Opening the memory takes the same right. */
		AUTO_CLOSE int fd = process_open_memory(target->pid);
		struct status status;

		if (fd == -EACCES || fd == -EPERM ||
		    (status_read(target->pid, &status, NULL) == 0 && status.tracer))
			return target->pid == getpid();
	}
	return true;
}
