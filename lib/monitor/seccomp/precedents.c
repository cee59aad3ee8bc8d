#include "monitor/seccomp/precedents.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "elf/symbols.h"
#include "monitor/process/address_space.h"
#include "proc/stat.h"
#include "proc/status.h"
#include "proc/threads.h"

#define FLAG_FORKED_WITHOUT_EXEC 0x40

static bool is_dynamic(const struct address_space *space)
{
	vec_each(module, &space->modules)
		if (module->file && object_facts(module->file->object)->interpreter)
			return true;
	return false;
}

/* An exec drops all handlers, so one that is there, or was until our trap, has been set since. */
static bool has_set_a_handler(const struct thread *thread)
{
	struct status status;

	for (size_t i = 0; i < RESET_SIGNALS; i++)
		if (thread->process->actions[i].handler > (uintptr_t)SIG_IGN)
			return true;
	return status_read(thread->tid, &status, NULL) == 0 && status.caught;
}

/* A dynamic loader maps code and private anonymous memory, and closes and unmaps files. */
bool precedent_for_call(const struct thread *thread, const struct system_call *call)
{
	uint64_t protection = call->arguments[2];

	switch (call->number) {
	case SYS_mmap:
		return is_dynamic(thread->space) &&
		       call->arguments[3] == (MAP_PRIVATE | MAP_ANONYMOUS) &&
		       (protection == (PROT_READ | PROT_EXEC) ||
			protection == (PROT_READ | PROT_WRITE));
	case SYS_munmap:
	case SYS_close:
		return is_dynamic(thread->space);
	case SYS_rt_sigaction:
		return has_set_a_handler(thread);
	default:
		return false;
	}
}

static bool has_as_many_filters(pid_t pid, uint32_t filter_count)
{
	struct status status;

	return filter_count && status_read(pid, &status, NULL) == 0 &&
	       status.seccomp_filters == filter_count;
}

/* The host may have been a shell that started the target, and only then got a filter of its own. */
static bool has_forked(const struct thread *thread, uint32_t filter_count)
{
	pid_t pid = thread->process->pid;
	AUTO_VEC struct pids children = {0};
	struct status status;
	uint64_t flags;

	if (stat_read(pid, STAT_FLAGS, &flags) && flags & FLAG_FORKED_WITHOUT_EXEC)
		return true;
	if (status_read(thread->tid, &status, NULL) == 0 &&
	    status.parent != thread->monitor->host.pid &&
	    has_as_many_filters(status.parent, filter_count))
		return true;
	if (process_children(pid, &children, NULL) == 0)
		vec_each(child, &children)
			if (has_as_many_filters(*child, filter_count))
				return true;
	return false;
}

/* The kernel makes io_uring's workers by itself. */
static bool has_made_threads(const struct thread *thread)
{
	vec_each(other, &thread->space->threads)
		if ((*other)->process == thread->process && (*other)->tid != thread->process->pid &&
		    !(*other)->is_worker &&
		    ((*other)->state != THREAD_PARKED || !thread_is_kernel_worker(*other)))
			return true;
	return false;
}

/* glibc tries clone3 first: from 2.34 on x86-64, and by 2.39 everywhere. */
static bool threads_come_from_clone3(const struct address_space *space)
{
	const char *of_that_version = cpu_runs(EM_X86_64, true) ? "_Fork" : "pidfd_spawn";
	struct symbol symbol;

	vec_each(module, &space->modules) {
		struct object *object = module->file ? module->file->object : NULL;
		const char *soname = object ? object_facts(object)->soname : NULL;

		if (soname && strcmp(soname, "libc.so.6") == 0)
			return object_find_symbol(object, of_that_version, &symbol) == 0;
	}
	return false;
}

int64_t precedent_for_clone(const struct thread *thread, uint32_t filter_count)
{
	if (has_made_threads(thread))
		return threads_come_from_clone3(thread->space) ? SYS_clone3 : SYS_clone;
	return has_forked(thread, filter_count) ? SYS_clone : -1;
}
