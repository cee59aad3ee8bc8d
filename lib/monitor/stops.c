#include "monitor/stops.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include "monitor/patch/syscall_hooks.h"
#include "monitor/process/lifecycle.h"
#include "monitor/process/loader.h"
#include "monitor/ptrace/stop_world.h"
#include "monitor/ring/rings.h"
#include "monitor/signal/delivery.h"
#include "monitor/signal/dispositions.h"
#include "monitor/signal/syscall_restart.h"

static void on_system_call(struct thread *thread)
{
	struct __ptrace_syscall_info info = {0};
	struct system_call call;

	if (thread_registers(thread) &&
	    ptrace(PTRACE_GET_SYSCALL_INFO, thread->tid, sizeof(info), &info) > 0) {
		bool is_exit = info.op == PTRACE_SYSCALL_INFO_EXIT;

		registers_system_call(&thread->registers, &call);
		if (thread->wait.deadline)
			syscall_restart_on_timed_wait(thread, &call, is_exit);
		syscall_restart_on_system_call(thread, &call);
		if (thread->retry.patience)
			delivery_on_system_call(thread);
		if (thread->loading || thread->space->loader.silent)
			loader_on_system_call(thread, &call);
		syscall_hooks_on_system_call(thread, &call, is_exit);
	}
	thread_resume(thread, 0);
}

static void on_clone(struct thread *parent)
{
	struct monitor *monitor = parent->space->monitor;
	unsigned long tid = 0;

	ptrace(PTRACE_GETEVENTMSG, parent->tid, NULL, &tid);
	lifecycle_on_clone(parent);

	struct thread *child = map_get(&monitor->threads, tid);

	if (!child || child->process == parent->process)
		return;
	child->process->parent_tid = parent->tid;
	dispositions_inherit(parent, child);
}

/* A child can stop before its parent has reported it. It stays stopped until then. */
static void on_stranger(struct monitor *monitor, pid_t tid, int status)
{
	if (WIFSTOPPED(status) && status >> 16 == PTRACE_EVENT_EXIT) {
		ptrace(PTRACE_CONT, tid, NULL, NULL);
		vec_keep(stray, &monitor->strays, stray->tid != tid);
	} else if (!WIFSTOPPED(status)) {
		vec_keep(stray, &monitor->strays, stray->tid != tid);
	} else if (!vec_push(&monitor->strays, (struct report){tid, status})) {
		monitor->channel.failure = -ENOMEM;
	}
}

void stops_handle(struct monitor *monitor, pid_t tid, int status)
{
	int event = WIFSTOPPED(status) ? status >> 16 : 0;
	struct thread *thread = map_get(&monitor->threads, (uint64_t)tid);

	if (event == PTRACE_EVENT_EXEC) {
		lifecycle_on_exec(monitor, tid, status);
		return;
	}
	if (!thread) {
		on_stranger(monitor, tid, status);
		return;
	}
	if (tid == thread->space->stuck_tid) {
		thread->space->stuck_tid = 0;
		stop_world(thread->space, 0);
	}
	if (!WIFSTOPPED(status)) {
		lifecycle_on_death(thread, status);
		return;
	}

	bool is_first = thread->state == THREAD_NEW || thread->state == THREAD_AWAY;

	thread_stopped(thread, status);
	if (is_first)
		rings_update_thread(thread);

	if (event == PTRACE_EVENT_CLONE || event == PTRACE_EVENT_FORK ||
	    event == PTRACE_EVENT_VFORK) {
		on_clone(thread);
	} else if (event == PTRACE_EVENT_EXIT) {
		monitor->last_exit = monotonic_ns();
		lifecycle_on_exit(thread);
	} else if (event) {
		syscall_restart_after_interruption(thread, 0);
		thread_resume(thread, 0);
	} else if (thread->in_signal_code) {
		delivery_handle(thread, WSTOPSIG(status));
	} else {
		on_system_call(thread);
	}
}
