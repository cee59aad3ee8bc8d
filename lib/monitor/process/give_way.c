#include "monitor/process/give_way.h"

#include <limits.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "monitor/process/departures.h"
#include "monitor/process/privilege.h"
#include "monitor/ptrace/stop_world.h"
#include "proc/program.h"
#include "proc/status.h"
#include "proc/threads.h"

/* Processes that share the memory have to go too, since they would run into the patches. */
static void let_go(struct address_space *space, const char *reason)
{
	const struct process *last = NULL;
	char path[PATH_MAX];

	if (space->stop.work & WORK_LEAVE)
		return;
	vec_each(thread, &space->threads) {
		const struct process *process = (*thread)->process;

		if (process == last || process->muted)
			continue;
		last = process;
		program_path(process_live_thread(process->pid), path, sizeof(path));
		departures_add(space->monitor, process->pid);
		host_warn_of_gap(&space->monitor->host, process->pid,
				 "%s is let go, because %s; its later hits are not seen", path,
				 reason);
	}
	stop_world(space, WORK_LEAVE);
}

/* ---- Privileged programs ---- */

bool give_way_at_exec(struct thread *thread)
{
	struct address_space *space = thread->space;
	struct monitor *monitor = space->monitor;
	pid_t pid = thread->process->pid;
	char path[PATH_MAX];

	if (!privilege_may_be_lost(pid))
		return false;
	program_path(pid, path, sizeof(path));

	const char *regained = privilege_repeat_exec(thread);
	const char *lost = regained ? NULL : privilege_lost(pid);

	if (lost)
		host_warn(&monitor->host, pid,
			  "%s %s, but loses that privilege when it is traced; trace it as root",
			  path, lost);
	if (!regained)
		return false;
	if (!thread->process->muted) {
		departures_add(monitor, pid);
		host_warn_of_gap(&monitor->host, pid,
				 "%s %s, so it runs untraced and is not followed; following it "
				 "takes root or CAP_SYS_PTRACE",
				 path, regained);
		error_set(&monitor->registry.unread, EPERM, "%s %s", path, regained);
	}
	space->program.foreign = true;
	stop_world(space, WORK_LEAVE);
	return true;
}

/* ---- Programs that use ptrace ---- */

static bool share_pid_namespace(pid_t tid, pid_t other)
{
	uint64_t ours = process_namespace(tid, "pid");

	return ours && ours == process_namespace(other, "pid");
}

/* The thread of ours that the caller knows by this id, or NULL. */
static struct thread *thread_named(const struct thread *caller, pid_t id)
{
	const struct map *threads = &caller->monitor->tracees.threads;
	struct thread *thread;
	struct status status;

	if (!process_has_other_ids(caller->process))
		return map_get(threads, (uint64_t)id);
	map_each(thread, threads)
		if (process_has_other_ids(thread->process) &&
		    status_read(thread->tid, &status, NULL) == 0 && status.own_tid == id &&
		    share_pid_namespace(caller->tid, thread->tid))
			return thread;
	return NULL;
}

/* The thread that the call would make a tracee, if we are all that stands in the way. */
static struct thread *wanted_thread(struct thread *caller, const struct system_call *call)
{
	if (call->arguments[0] == PTRACE_TRACEME)
		return caller;
	if (call->arguments[0] != PTRACE_ATTACH && call->arguments[0] != PTRACE_SEIZE)
		return NULL;

	struct thread *wanted = thread_named(caller, (pid_t)call->arguments[1]);

	return wanted && wanted->process != caller->process && wanted->state != THREAD_EXITING
		       ? wanted
		       : NULL;
}

/*
 * The caller repeats its call until we have gone. What counts is whether we were there at the
 * entry, since we may have left between the kernel's refusal and our hearing of it.
 */
static void on_ptrace(struct thread *caller, const struct system_call *call, bool is_exit)
{
	struct thread *wanted = wanted_thread(caller, call);
	bool was_ours = caller->wants_tracee;

	caller->wants_tracee = !is_exit && wanted;
	if (!is_exit || call->result != -EPERM || !(was_ours || wanted) ||
	    !thread_registers(caller))
		return;
	if (wanted)
		let_go(wanted->space, "a debugger or another tracer needs ptrace for it");
	call_stub_enter(thread_edit_registers(caller), registers_call_address(&caller->registers),
			call);
}

/*
 * A sanitizer makes an untraced child in order to attach to all of its own threads. Stopping the
 * world interrupts that clone, and the kernel begins it again once we have gone.
 */
void give_way_on_system_call(struct thread *thread, const struct system_call *call, bool is_exit)
{
	const uint64_t helper = CLONE_UNTRACED | CLONE_VM;

	if (call->number == SYS_ptrace)
		on_ptrace(thread, call, is_exit);
	else if (!is_exit && call->number == SYS_clone && (call->arguments[0] & helper) == helper)
		let_go(thread->space, "it is about to use ptrace on itself, as a sanitizer's leak "
				      "check does");
}
