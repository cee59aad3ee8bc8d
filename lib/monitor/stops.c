#include "monitor/stops.h"

#include <sys/ptrace.h>

#include "monitor/hooked_calls.h"
#include "monitor/process/lifecycle.h"
#include "monitor/process/loader.h"
#include "monitor/process/run_to_loader_done.h"
#include "monitor/process/youth.h"
#include "monitor/ptrace/run.h"
#include "monitor/ptrace/stop_world.h"
#include "monitor/resume.h"
#include "monitor/ring/holds.h"
#include "monitor/ring/ring_writers.h"
#include "monitor/signal/delivery.h"
#include "monitor/signal/dispositions.h"
#include "monitor/signal/go_vfork.h"
#include "monitor/signal/syscall_restart.h"

static void on_system_call(struct thread *thread)
{
	struct __ptrace_syscall_info info = {0};
	struct system_call call;

	if (thread_registers(thread) &&
	    ptrace(PTRACE_GET_SYSCALL_INFO, thread->tid, sizeof(info), &info) > 0) {
		bool is_exit = info.op == PTRACE_SYSCALL_INFO_EXIT;

		registers_system_call(&thread->registers, &call);
		if (thread->space->youth.stage &&
		    youth_on_system_call(thread, &call, is_exit, info.arch == cpu_audit_arch())) {
			thread_resume(thread, 0);
			return;
		}
		if (thread->wait.deadline)
			syscall_restart_on_timed_wait(thread, &call, is_exit);
		syscall_restart_on_system_call(thread, &call);
		if (thread->retry.patience)
			delivery_on_system_call(thread);
		if (thread->loading || thread->space->loader.silent) {
			loader_on_system_call(thread, &call);
			run_to_loader_on_system_call(thread, &call);
		}
		hooked_calls_on_system_call(thread, &call, is_exit);
	}
	thread_resume(thread, 0);
}

static void on_clone(struct thread *parent)
{
	struct monitor *monitor = parent->monitor;
	unsigned long tid = 0;

	ptrace(PTRACE_GETEVENTMSG, parent->tid, NULL, &tid);
	lifecycle_on_clone(parent);

	struct thread *child = thread_find(monitor, (pid_t)tid);

	if (!child || child->process == parent->process)
		return;
	dispositions_inherit(parent, child);
}

static void on_stranger(struct monitor *monitor, struct report report)
{
	if (report.kind == REPORT_EXIT)
		run_release_exit(monitor, &report);
	else if (report.kind == REPORT_GONE)
		reports_drop_stray(&monitor->reports, report.tid);
	else
		reports_keep_stray(&monitor->reports, report);
}

/* Each case ends by resuming the thread, or by seeing that it will be. */
static void on_stop(struct thread *thread, struct report report)
{
	bool is_first = thread->state == THREAD_NEW || thread->state == THREAD_AWAY;

	thread_note_stop(thread, report);
	holds_on_stop(thread);
	if (is_first)
		rings_update_thread(thread);
	if (thread->space->youth.stage && report.kind != REPORT_SYSCALL &&
	    youth_on_other_stop(thread)) {
		thread_resume(thread, 0);
		return;
	}
	switch (report.kind) {
	case REPORT_SIGNAL:
		delivery_handle(thread, report.signal);
		break;
	case REPORT_SYSCALL:
		on_system_call(thread);
		break;
	case REPORT_CLONE:
	case REPORT_VFORK:
		on_clone(thread);
		break;
	default:
		if (is_first)
			go_vfork_on_birth(thread);
		syscall_restart_after_interruption(thread, 0);
		thread_resume(thread, 0);
	}
}

void stops_handle(struct monitor *monitor, struct report report)
{
	struct thread *thread = thread_find(monitor, report.tid);

	debug_log(&monitor->log, "thread %d reports %s (status %#x)", report.tid,
		  report_kind_name(report.kind), (unsigned int)report.status);
	if (monitor->state == MONITOR_TRACING && !monitor->request.open)
		turnover_note(&monitor->reports.turnover, report.kind);
	if (report.kind == REPORT_EXEC) {
		lifecycle_on_exec(monitor, report);
		return;
	}
	if (!thread) {
		on_stranger(monitor, report);
		return;
	}
	if (report.tid == thread->space->stop.stuck_tid) {
		thread->space->stop.stuck_tid = 0;
		stop_world_now(thread->space);
	}
	if (report.kind == REPORT_GONE) {
		lifecycle_on_death(thread, report.status);
	} else if (report.kind == REPORT_EXIT) {
		/* It is never parked here: an exec by another thread waits for it to be gone. */
		run_release_exit(monitor, &report);
		lifecycle_on_exit(thread);
	} else {
		on_stop(thread, report);
	}
}

void stops_handle_released(struct monitor *monitor)
{
	struct reports *reports = &monitor->reports;

	for (size_t i = 0; i < reports->backlog.count;)
		if (reports->backlog.items[i].is_released)
			stops_handle(monitor, reports_remove(reports, i));
		else
			i++;
}
