#include "monitor/process/lifecycle.h"

#include <limits.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/shortage.h"
#include "monitor/process/departures.h"
#include "monitor/process/give_way.h"
#include "monitor/process/placements.h"
#include "monitor/process/privilege.h"
#include "monitor/process/tracees.h"
#include "monitor/process/youth.h"
#include "monitor/ptrace/clone_call.h"
#include "monitor/ptrace/stop_world.h"
#include "monitor/resume.h"
#include "monitor/ring/ring_setup.h"
#include "monitor/ring/ring_writers.h"
#include "monitor/seccomp/sandbox.h"
#include "proc/program.h"
#include "proc/status.h"
#include "proc/threads.h"

/* Stands in for the flags of a call that cannot be read, such as a 32-bit program's. */
static uint64_t guess_flags(const struct thread *parent, pid_t child, enum report_kind kind)
{
	struct status status;

	if (status_read(child, &status, NULL) == 0 && status.pid != child)
		return CLONE_THREAD | CLONE_VM;
	return (kind == REPORT_VFORK ? CLONE_VFORK : 0U) |
	       (share_memory(parent->tid, child) ? CLONE_VM : 0U);
}

static struct thread *make_child(struct thread *parent, pid_t tid, uint64_t flags)
{
	struct monitor *monitor = parent->monitor;
	struct process *process = flags & CLONE_THREAD
					  ? parent->process
					  : process_new_child(monitor, tid, parent->tid);
	struct address_space *space =
		flags & CLONE_VM ? parent->space : address_space_fork(parent->space);
	struct thread *child = process && space ? thread_new(space, process, tid) : NULL;

	if (child)
		return child;
	process_free_if_empty(monitor, process);
	if (space && space != parent->space)
		address_space_free(space);
	monitor_out_of_memory(monitor);
	return NULL;
}

/* A child can be killed and reaped before its parent's report is read. */
static bool is_unknown_tracee(const struct monitor *monitor, pid_t tid)
{
	return !thread_find(monitor, tid) && is_tracee(tid);
}

/*
 * A child is usually what its parent was at the last scan, and can run on with a link to the
 * beacon. But a parent's other threads may have mapped code, or left work to do.
 */
static bool needs_work(const struct thread *parent, const struct thread *child)
{
	struct address_space *space = child->space;

	if (parent->space->threads.count > 1 || parent->state == THREAD_EXITING ||
	    space->stop.work || parent->loading)
		return true;
	vec_each(module, &space->modules)
		if (!module->armed)
			return true;
	return address_space_open(space, child->tid) < 0 || !rings_delay_at_birth(space);
}

static void begin_copy(struct thread *parent, struct thread *child)
{
	child->loading = parent->loading;
	rings_inherit(parent->space, child->space);
	if (child->process->muted)
		stop_world(child->space, WORK_LEAVE);
	else if (needs_work(parent, child))
		stop_world(child->space, WORK_ARM);
}

static struct thread *adopt(struct thread *parent, pid_t tid, uint64_t flags)
{
	struct monitor *monitor = parent->monitor;
	struct thread *child =
		is_unknown_tracee(monitor, tid) ? make_child(parent, tid, flags) : NULL;

	if (!child)
		return NULL;
	child->sandbox = sandbox_inherit(parent);
	if (!(flags & CLONE_THREAD)) {
		child->process->muted = parent->process->muted || !monitor->settings.follow;
		if (!child->process->muted) {
			placements_expect(child->space);
			host_notify(&monitor->host, SDTRACE_EVENT_FORK, parent->process->pid,
				    parent->tid, tid, NULL);
		}
	}
	if (child->space != parent->space)
		begin_copy(parent, child);
	else if (!(flags & CLONE_VFORK))
		rings_end_delay(child->space);
	/*
	 * Until its first stop shows otherwise, the child has its parent's thread pointer or a new
	 * one.
	 */
	child->thread_pointer = flags & CLONE_SETTLS ? ~(uint64_t)tid : parent->thread_pointer;
	reports_claim_stray(&monitor->reports, tid);
	return child;
}

void lifecycle_on_clone(struct thread *parent)
{
	unsigned long tid;
	uint64_t flags;
	siginfo_t stop;

	/*
	 * A SIGKILL moves the parent on to its exit stop, which has another message. The child is
	 * found there.
	 */
	if (ptrace(PTRACE_GETEVENTMSG, parent->tid, NULL, &tid) < 0 ||
	    ptrace(PTRACE_GETSIGINFO, parent->tid, NULL, &stop) < 0 ||
	    wait_status_classify(parent->tid, W_STOPCODE(stop.si_code)).kind == REPORT_EXIT) {
		thread_set_state(parent, THREAD_RUNNING);
		return;
	}
	if (!clone_call_flags(parent, thread_registers(parent), &flags))
		flags = guess_flags(parent, (pid_t)tid, parent->stop);
	rings_update_thread(parent);

	struct thread *child = adopt(parent, (pid_t)tid, flags);

	/*
	 * If it were resumed, a vfork's parent would wait in the kernel, where it cannot be
	 * stopped.
	 */
	if (child && flags & CLONE_VFORK && flags & CLONE_VM) {
		thread_set_state(parent, THREAD_VFORKING);
		child->vfork_parent = parent->tid;
	}
	if (child)
		rings_update_thread(child);
	if (parent->state != THREAD_VFORKING)
		thread_resume(parent, 0);
}

static void release_vfork_parent(struct thread *child)
{
	struct thread *parent = thread_find(child->monitor, child->vfork_parent);

	thread_set_state(child, THREAD_EXITING);
	child->vfork_parent = 0;
	rings_remove_thread(child);
	if (parent && parent->state == THREAD_VFORKING) {
		thread_set_state(parent, THREAD_STOPPED);
		rings_update_thread(parent);
		thread_resume(parent, 0);
	}
}

void lifecycle_on_exit(struct thread *thread)
{
	vec_each(child, &thread->unreported)
		adopt(thread, child->pid, child->shares_memory ? CLONE_VM : 0);
	vec_free(&thread->unreported);
	release_vfork_parent(thread);
}

void lifecycle_on_death(struct thread *thread, int status)
{
	struct monitor *monitor = thread->monitor;
	struct process process = *thread->process;

	release_vfork_parent(thread);
	thread_free(thread);
	if (process.thread_count > 1)
		return;
	departures_remove(monitor, process.pid);
	if (process_is_before_exec(&process))
		launch_settle(&monitor->launch, process.pid, ECHILD,
			      "the command ended before its exec");
	else if (!process.muted)
		host_notify(&monitor->host, SDTRACE_EVENT_EXIT, process.pid, process.pid, status,
			    NULL);
}

/*
 * After an exec the other threads are dead, though some may still report that, and the thread that
 * made it has the leader's id. So all of the old records go.
 */
static void end_threads(struct monitor *monitor, struct process *process,
			struct address_space *space)
{
	for (size_t i = space->threads.count; i-- > 0;) {
		struct thread *thread = space->threads.items[i];

		if (thread->process == process) {
			vec_keep(report, &monitor->reports.backlog, report->tid != thread->tid);
			release_vfork_parent(thread);
			thread_free(thread);
		}
	}
}

/* Only files that we can run are ever in the registry, and Valgrind's tools are static. */
static bool is_known_and_dynamic(struct registry *registry, pid_t pid, const char *path)
{
	struct stat identity;
	struct file *file = program_identify(pid, &identity)
				    ? registry_find_file(registry, &identity, path)
				    : NULL;
	bool is_dynamic = file && object_facts(file->object)->interpreter;

	if (file)
		registry_release_file(registry, file);
	return is_dynamic;
}

static void begin_program(struct thread *thread, bool launched)
{
	struct address_space *space = thread->space;
	struct monitor *monitor = space->monitor;
	pid_t pid = thread->process->pid;
	char path[PATH_MAX];
	struct error err;

	program_path(pid, path, sizeof(path));

	bool is_native = is_known_and_dynamic(&monitor->registry, pid, path) ||
			 program_check(pid, path, &err) == 0;

	if (launched && !is_native) {
		launch_settle(&monitor->launch, pid, err.code, "%s", err.text);
		thread->process->muted = true;
		kill(pid, SIGKILL);
	} else if (launched) {
		launch_settle(&monitor->launch, pid, 0, "%s", "");
	} else {
		host_notify(&monitor->host, SDTRACE_EVENT_EXEC, pid, pid, 0, path);
	}
	sandbox_on_exec(thread, launched);
	if ((is_native || !launched) && give_way_at_exec(thread)) {
		monitor->registry.has_unseen_command |= launched;
		return;
	}
	if (!is_native && !launched)
		host_warn_of_gap(&monitor->host, pid, "%s", err.text);

	int opened = is_native ? address_space_open(space, pid) : 0;

	if (is_shortage(opened)) {
		error_set_system(&err, -opened, "cannot open the memory of %s", path);
		host_warn_of(&monitor->host, pid, &err, "it is not traced");
	}
	if (opened == -EACCES)
		host_warn_of_gap(
			&monitor->host, pid,
			"%s is not traced, because its memory is closed to this user; that "
			"takes CAP_SYS_PTRACE",
			path);
	space->program.foreign = space->proc.memory_fd < 0;
}

/* The thread that has made the exec had another id until then, unless it was the leader. */
static const struct thread *thread_before_exec(const struct monitor *monitor, pid_t pid)
{
	unsigned long tid;

	return ptrace(PTRACE_GETEVENTMSG, pid, NULL, &tid) == 0 ? thread_find(monitor, (pid_t)tid)
								: NULL;
}

void lifecycle_on_exec(struct monitor *monitor, struct report report)
{
	pid_t pid = report.tid;
	struct process *process = process_find(monitor, pid);
	struct address_space *old = NULL;

	vec_each(space, &monitor->tracees.spaces)
		vec_each(thread, &(*space)->threads)
			if ((*thread)->process == process)
				old = *space;
	if (!process || !old) {
		ptrace(PTRACE_DETACH, pid, NULL, NULL);
		return;
	}

	unsigned int work = old->stop.work & (WORK_LEAVE | WORK_DESCENDANTS);
	bool owed = old->stop.owed, launched = process_is_before_exec(process);
	const struct thread *former = thread_before_exec(monitor, pid);
	struct sandbox *sandbox = former ? sandbox_inherit(former) : NULL;
	struct mask_notes mask_notes = former ? former->mask_notes : (struct mask_notes){0};

	process->thread_count++;
	end_threads(monitor, process, old);
	process->thread_count--;

	/*
	 * A vfork's child could not be let go before its exec, which may have cost it its
	 * privilege.
	 */
	bool is_wanted = launched || !process->muted;
	struct address_space *space =
		is_wanted || privilege_may_be_lost(pid) ? address_space_new(monitor) : NULL;
	struct thread *thread = space ? thread_new(space, process, pid) : NULL;

	if (!thread) {
		sandbox_release(sandbox);
		if (is_wanted)
			monitor_out_of_memory(monitor);
		if (launched)
			kill(pid, SIGKILL);
		ptrace(PTRACE_DETACH, pid, NULL, NULL);
		process_free_if_empty(monitor, process);
		if (space)
			address_space_free(space);
		return;
	}
	thread_note_stop(thread, report);
	thread->sandbox = sandbox;
	thread->mask_notes = mask_notes;

	process->muted = !is_wanted;
	if (launched && !monitor_runs_commands(monitor))
		process_set_state(monitor, process, PROCESS_WAITING);
	else if (process->state != PROCESS_LOADING)
		process_set_state(monitor, process, PROCESS_TRACED);
	space->stop.owed = owed;
	space->program.at_exec = true;
	space->rings.delay.is_allowed = !launched;
	if (is_wanted) {
		begin_program(thread, launched);
	} else {
		sandbox_on_exec(thread, false);
		give_way_at_exec(thread);
		space->program.foreign = true;
	}
	stop_world(space, is_wanted ? work | WORK_SURVEY | WORK_ARM : WORK_LEAVE);
	if (youth_may_begin_at_exec_stop(thread))
		thread_set_state(thread, THREAD_PARKED);
	else
		thread_resume(thread, 0);
}
