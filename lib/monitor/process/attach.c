#include "monitor/process/attach.h"

#include <sched.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/shortage.h"
#include "monitor/handover.h"
#include "monitor/patch/module_sites.h"
#include "monitor/process/modules.h"
#include "monitor/process/tracees.h"
#include "monitor/ptrace/clone_call.h"
#include "monitor/ptrace/seize.h"
#include "monitor/ptrace/stop_world.h"
#include "monitor/ring/ring_writers.h"
#include "monitor/stops.h"
#include "proc/program.h"
#include "proc/refusal.h"
#include "proc/status.h"
#include "proc/threads.h"

static bool is_gone(const struct status *status)
{
	return status->state == 'Z' || status->state == 'X';
}

/* An exec gives its thread the leader's id, and the leader's own end is never reported. */
static struct thread *follow_exec(struct thread *thread)
{
	struct address_space *space = thread->space;
	struct process *process = thread->process;

	if (is_tracee(thread->tid) || reports_have(&space->monitor->reports, thread->tid) ||
	    thread->tid == process->pid)
		return thread;
	thread_forget(thread);
	thread = thread_find(space->monitor, process->pid);
	return thread ? thread : thread_new(space, process, process->pid);
}

/* Returns 1 if the thread is newly ours, 0 if there was nothing to do, or a negative errno. */
static int seize(struct address_space *space, struct process *process, pid_t tid, struct error *err)
{
	struct monitor *monitor = space->monitor;
	struct thread *known = thread_find(monitor, tid);
	struct status status;

	/*
	 * A known id needs nothing, unless an exec has put an unseized thread in a leader's place.
	 */
	if (known && (tid != process->pid || is_tracee(tid)))
		return 0;

	struct thread *thread = known ? known : thread_new(space, process, tid);

	if (!thread)
		return fail_memory(err);

	int result = seize_thread(monitor, tid);

	/* A leader's exit has to be behind us before another thread takes over its record. */
	stops_handle_released(monitor);
	if (result == 0) {
		thread = follow_exec(thread);
		if (!thread)
			return fail_memory(err);
		if (thread->state != THREAD_NEW)
			thread_set_state(thread, THREAD_EXITING); /* the old leader has ended */
		thread_set_state(thread, THREAD_RUNNING);
		if (space->state != SPACE_RUNNING)
			thread_interrupt(thread);
		rings_update_thread(thread);
		return 1;
	}
	if (!known)
		thread_forget(thread);
	/*
	 * A thread that a seized one has just made is ours already, and its parent will report it.
	 */
	if (status_read(tid, &status, NULL) < 0 || is_gone(&status) ||
	    status.tracer == monitor->pid)
		return 0;
	return process_explain_refusal(status.tracer ? tid : process->pid, -result, err);
}

/* Returns how many threads were new. */
static int seize_all(struct address_space *space, struct process *process, struct error *err)
{
	AUTO_VEC struct pids tids = {0};
	int total = 0;

	for (int found = 1; found; total += found) {
		int result = process_threads(process->pid, &tids, err);

		if (result < 0)
			return process->thread_count && result == -ESRCH ? total : result;
		found = 0;
		vec_each(tid, &tids) {
			result = seize(space, process, *tid, err);
			if (result < 0)
				return result;
			found += result;
		}
	}
	return total;
}

/* The leader may have ended before the others. */
static int find_live_thread(pid_t pid, pid_t *out, struct error *err)
{
	AUTO_VEC struct pids tids = {0};
	struct status status;
	int result = process_threads(pid, &tids, err);

	for (size_t i = 0; !is_shortage(result) && i < tids.count; i++) {
		*out = tids.items[i];
		result = status_read(*out, &status, err);
		if (result == 0 && !is_gone(&status))
			return 0;
	}
	return is_shortage(result) ? result : process_explain_refusal(pid, ESRCH, err);
}

static struct address_space *space_shared_with(const struct monitor *monitor, pid_t tid)
{
	vec_each(space, &monitor->tracees.spaces) {
		struct thread *thread = address_space_thread(*space);

		if (thread && share_memory(thread->tid, tid))
			return *space;
	}
	return NULL;
}

/* This comes before the seize, after which the process waits for us at each signal and clone. */
static int open_space(struct address_space *space, pid_t pid, pid_t tid, struct error *err)
{
	int result = address_space_open(space, tid);

	if (result < 0)
		return process_explain_refusal(pid, -result, err);
	space->proc.first_tid = tid;
	result = modules_scan(space, false, err);
	/* An exec has emptied the maps since they were opened. They are read again at the stop. */
	return result == -ESRCH ? 0 : result;
}

struct address_space *attach_preview(struct monitor *monitor, pid_t pid)
{
	struct error err;
	pid_t tid = 0;

	if (process_find(monitor, pid) || find_live_thread(pid, &tid, &err) < 0 ||
	    program_check(tid, "", &err) < 0 || space_shared_with(monitor, tid))
		return NULL;

	struct address_space *space = address_space_new(monitor);

	if (space && open_space(space, pid, tid, &err) < 0)
		address_space_free(take_pointer(space));
	vec_remove_value(&monitor->tracees.spaces, space);
	return space;
}

/* Takes over the preview, if there is one and it can be of use. */
static struct address_space *space_for(struct monitor *monitor, struct address_space **preview)
{
	if (!*preview)
		return address_space_new(monitor);
	(*preview)->stop.is_put_off = false;
	return vec_push(&monitor->tracees.spaces, *preview) ? take_pointer(*preview) : NULL;
}

static int attach(struct monitor *monitor, pid_t pid, bool descendants, bool muted,
		  struct address_space **preview, struct error *err)
{
	bool is_open = *preview;
	char name[32];
	pid_t tid = 0;

	if (process_find(monitor, pid))
		return 0;

	int result = find_live_thread(pid, &tid, err);

	snprintf(name, sizeof(name), "process %d", pid);
	if (result < 0 || (result = program_check(tid, name, err)) < 0)
		return result;

	struct address_space *shared = space_shared_with(monitor, tid);
	struct address_space *space = shared ? shared : space_for(monitor, preview);
	struct process *process = space ? process_new(monitor, pid) : NULL;

	if (!process)
		result = fail_memory(err);
	else
		process->muted = muted;
	if (result == 0 && !shared && !is_open)
		result = open_space(space, pid, tid, err);
	if (result == 0)
		result = seize_all(space, process, err);
	if (result >= 0 && process->thread_count == 0)
		result = process_explain_refusal(pid, ESRCH, err);
	process_free_if_empty(monitor, process);
	if (space && space->threads.count == 0) {
		address_space_free(space);
	} else if (space) {
		unsigned int work = WORK_ATTACH | (descendants ? WORK_DESCENDANTS : 0U);

		if (!shared)
			work |= result < 0 ? WORK_LEAVE : WORK_SURVEY | WORK_ARM;
		space->stop.owed = true;
		space->program.may_decline = !shared && monitor->settings.handover.may_decline;
		if (result >= 0)
			modules_prepare(space);
		stop_world(space, work);
	}
	if (result >= 0 && !muted && monitor->settings.handover.hands_over)
		handover_report(monitor, pid, ATTACH_TAKEN, descendants, NULL);
	return MIN(result, 0);
}

int attach_process(struct monitor *monitor, pid_t pid, bool descendants,
		   struct address_space *preview, struct error *err)
{
	int result = attach(monitor, pid, descendants, false, &preview, err);

	if (preview)
		address_space_free(preview);
	return result;
}

int attach_try(struct error *err)
{
	pid_t child = fork();

	if (child < 0)
		return fail_errno(err, "cannot fork");
	if (child == 0) {
		pause();
		_exit(0);
	}

	int result = ptrace(PTRACE_SEIZE, child, NULL, NULL) < 0
			     ? process_explain_refusal(child, errno, err)
			     : 0;

	kill(child, SIGKILL);
	waitpid(child, NULL, __WALL);
	return result;
}

int attach_launch(struct monitor *monitor, pid_t pid, struct error *err)
{
	struct process *process = process_find(monitor, pid);

	/* A host that traces itself has brought us the child already. */
	if (process) {
		process_set_state(monitor, process, PROCESS_LAUNCHING);
		return 0;
	}

	struct address_space *space = address_space_new(monitor);

	process = space ? process_new(monitor, pid) : NULL;

	int result = process ? seize(space, process, pid, err) : fail_memory(err);

	if (result > 0) {
		process_set_state(monitor, process, PROCESS_LAUNCHING);
		space->program.foreign = true; /* it is a copy of the host, until the exec */
		return 0;
	}
	process_free_if_empty(monitor, process);
	if (space)
		address_space_free(space);
	return result < 0 ? result : process_explain_refusal(pid, ESRCH, err);
}

static void attach_child(struct thread *parent, pid_t child, bool wanted)
{
	struct monitor *monitor = parent->monitor;
	const struct handover_rules *rules = &monitor->settings.handover;
	struct error err;

	if (rules->offers_children && !share_memory(parent->tid, child)) {
		handover_report(monitor, child, ATTACH_UNTRIED, true, NULL);
		return;
	}
	if (attach(monitor, child, wanted, !wanted, &(struct address_space *){NULL}, &err) == 0 ||
	    err.code == ESRCH)
		return;
	if (wanted && rules->hands_over && (err.code == EPERM || err.code == EACCES))
		handover_report(monitor, child, ATTACH_REFUSED, true, err.text);
	else
		host_warn_of(&monitor->host, parent->process->pid, &err, "a child is not traced");
}

/* A child that shares the memory would run into the patches, so it is taken even if not wanted. */
static void attach_children(struct thread *parent, bool wanted)
{
	struct monitor *monitor = parent->monitor;
	pid_t pid = parent->process->pid;
	AUTO_VEC struct pids children = {0};
	struct error err;

	if (process_children(pid, &children, &err) < 0) {
		if (err.code != ESRCH)
			host_warn_of(&monitor->host, pid, &err, "they are not traced");
		return;
	}
	vec_each(child, &children)
		if (*child != monitor->host.pid && *child != monitor->pid &&
		    (wanted || share_memory(parent->tid, *child)))
			attach_child(parent, *child, wanted);
}

static bool starts_a_process(const struct address_space *space, size_t index)
{
	return index == 0 ||
	       space->threads.items[index]->process != space->threads.items[index - 1]->process;
}

/* All threads are stopped, so no child is missed, and none has inherited a patch yet. */
bool attach_complete(struct address_space *space)
{
	size_t known = space->threads.count;
	bool has_new = false;
	struct error err;

	for (size_t i = 0; i < known; i++) {
		int found = starts_a_process(space, i)
				    ? seize_all(space, space->threads.items[i]->process, &err)
				    : 0;

		has_new |= found > 0;
		if (found < 0) {
			open_request_fail(&space->monitor->request, &space->monitor->host, &err);
			space->stop.work |= WORK_LEAVE;
		}
	}
	if (has_new || space->threads.count != known)
		return true;

	unsigned int work = space->stop.work;

	space->stop.work &= ~(unsigned int)(WORK_ATTACH | WORK_DESCENDANTS);
	for (size_t i = 0; !(work & WORK_LEAVE) && i < known; i++)
		if (starts_a_process(space, i))
			attach_children(space->threads.items[i], work & WORK_DESCENDANTS);
	return space->threads.count != known;
}

static bool may_be_vfork(const char *text)
{
	char *end;
	long number = strtol(text, &end, 10);

#ifdef SYS_vfork
	if (number == SYS_vfork)
		return true;
#endif
	return number == SYS_clone3 ||
	       (number == SYS_clone && strtoull(end, NULL, 16) & CLONE_VFORK);
}

bool attach_is_in_old_vfork(const struct thread *thread)
{
	AUTO_VEC struct pids children = {0};
	AUTO_VEC struct bytes call = {0};
	struct status status;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/syscall", thread->tid);
	if (bytes_read_file(&call, path) < 0 || !may_be_vfork((const char *)call.items) ||
	    status_read(thread->tid, &status, NULL) < 0 || status.state != 'D' ||
	    process_children(thread->process->pid, &children, NULL) < 0)
		return false;
	vec_each(child, &children)
		if (share_memory(thread->tid, *child))
			return true;
	return false;
}
