#include "monitor/ptrace/run.h"

#include <sys/ptrace.h>

#include "monitor/ptrace/clone_call.h"

/* A thread that we have resumed reports at once, unless it is frozen or the machine is stuck. */
#define STEP_TIMEOUT (10 * NS_PER_SECOND)

/* A thread that is silent for this long may be a dead leader, so the others are reaped too. */
#define LEADER_PATIENCE (100 * NS_PER_MS)

#define LONGEST_SPIN (60 * UINT64_C(1000)) /* nanoseconds */

/* ---- Exit stops ---- */

void run_release_exit(struct monitor *monitor, struct report *report)
{
	struct thread *thread = thread_find(monitor, report->tid);

	if (report->is_released)
		return;
	report->is_released = true;
	if (thread) {
		monitor->reports.last_exit = monotonic_ns();
		clone_call_note_unreported(thread);
	} else {
		reports_drop_stray(&monitor->reports, report->tid);
	}
	ptrace(PTRACE_CONT, report->tid, NULL, NULL);
}

/* Releases the exit stops in the backlog. Returns false if `tid` has a report there. */
static bool clear_the_way(struct monitor *monitor, pid_t tid)
{
	vec_each(report, &monitor->reports.backlog) {
		if (report->tid == tid)
			return false;
		if (report->kind == REPORT_EXIT)
			run_release_exit(monitor, report);
	}
	return true;
}

void run_reap_dying(struct monitor *monitor)
{
	struct report report;

	while (report_take(ANY_THREAD, &report))
		reports_defer(&monitor->reports, report);
	clear_the_way(monitor, ANY_THREAD);
}

/* ---- Waiting for one thread ---- */

/* In a crowd a thread can wait long for a processor, and taking every report then is slow. */
static uint64_t patience_for(const struct monitor *monitor, pid_t tid)
{
	const struct thread *thread = thread_find(monitor, tid);

	return monitor->tracees.threads.count > CROWD && thread && thread->process->pid != tid
		       ? STEP_TIMEOUT / 2
		       : LEADER_PATIENCE;
}

/* An injected call stops again within microseconds, unless it needs this very processor. */
static bool take_soon(struct reports *reports, pid_t tid, uint64_t start, struct report *out)
{
	if (!spin_is_worth_trying(&reports->injection_spin))
		return false;
	for (bool is_first = true; is_first || monotonic_ns() - start < LONGEST_SPIN;
	     is_first = false) {
		if (report_take(tid, out)) {
			if (!is_first)
				spin_note_success(&reports->injection_spin);
			return true;
		}
	}
	spin_note_failure(&reports->injection_spin);
	return false;
}

/* The reports of other threads go to the backlog. False on a timeout, or if it has one there. */
static bool wait_for(struct monitor *monitor, pid_t tid, struct report *out)
{
	uint64_t start = monotonic_ns(), patience = patience_for(monitor, tid);
	pid_t wanted = tid;

	if (clear_the_way(monitor, tid) && take_soon(&monitor->reports, tid, start, out))
		return true;
	while (clear_the_way(monitor, tid)) {
		if (report_take(wanted, out) && out->tid == tid)
			return true;
		if (out->tid > 0) {
			reports_defer(&monitor->reports, *out);
		} else if (out->tid < 0 ||
			   !reports_sleep(&monitor->reports,
					  start + (wanted == tid ? patience : STEP_TIMEOUT))) {
			if (wanted == ANY_THREAD)
				return false;
			wanted = ANY_THREAD;
		}
	}
	return false;
}

bool run_take_report(struct monitor *monitor, pid_t tid, struct report *out)
{
	struct reports *reports = &monitor->reports;

	if (wait_for(monitor, tid, out))
		return true;
	for (size_t i = 0; i < reports->backlog.count; i++) {
		if (reports->backlog.items[i].tid == tid) {
			*out = reports_remove(reports, i);
			return true;
		}
	}
	return false;
}

static bool await_stop(struct thread *thread)
{
	struct report report;

	if (!wait_for(thread->monitor, thread->tid, &report))
		return false;
	if (report.kind == REPORT_GONE || report.kind == REPORT_EXIT) {
		reports_defer(&thread->monitor->reports, report);
		return false;
	}
	thread_note_stop(thread, report);
	return true;
}

bool thread_run(struct thread *thread, int request, int signal)
{
	if (thread->state == THREAD_EXITING)
		return false;
	/* A thread that was killed while it was stopped has moved on, and has said so. */
	if (reports_have(&thread->monitor->reports, thread->tid)) {
		thread_set_state(thread, THREAD_RUNNING);
		return false;
	}
	return thread_continue(thread, request, signal) && await_stop(thread);
}

bool thread_run_to(struct thread *thread, int request, bool want_event_stop)
{
	for (int signal = 0;; signal = thread->stop_signal) {
		if (want_event_stop)
			thread_interrupt(thread);
		if (!thread_run(thread, request, signal))
			return false;
		if (want_event_stop ? report_is_event_stop(thread->stop)
				    : thread->stop == REPORT_SYSCALL)
			return true;
	}
}

bool thread_park(struct thread *thread)
{
	if (!thread_run_to(thread, PTRACE_CONT, true) || !thread_registers(thread))
		return false;
	thread_set_state(thread, THREAD_PARKED);
	return true;
}

bool thread_stop_again(struct thread *thread)
{
	thread_interrupt(thread);
	return thread->state == THREAD_RUNNING && await_stop(thread);
}
