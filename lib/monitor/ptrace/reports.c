/*
 * If we die, a thread that is stopped for a signal gets it only if that report was never taken. So
 * where a process would survive us, such a report is looked at and left, and resuming clears it.
 */
#include "monitor/ptrace/reports.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include "monitor/ptrace/thread.h"
#include "monitor/signal/timed_waits.h"
#include "monitor/stops.h"

/* A thread that we have just resumed reports at once, unless it is frozen or the machine is stuck.
 */
#define STEP_TIMEOUT (10 * NS_PER_SECOND)

/* Or unless it is a dead leader, which only reports once the other threads are reaped. */
#define LEADER_PATIENCE (100 * NS_PER_MS)

#define LONGEST_EXIT NS_PER_SECOND

#define REPORTS_PER_TURN 64
#define ANY_THREAD (-1)

/* Among more threads than this, a search through all of them costs more than a stop does. */
#define CROWD 512
#define SEARCHES_AT_ONCE 2

/* Searches take about a fifth of the time at most, and the longest wait for one is this. */
#define REST_PER_SEARCH 4
#define LONGEST_REST (10 * NS_PER_MS)

static bool take(pid_t tid, struct report *report)
{
	report->tid = waitpid(tid, &report->status, __WALL | WNOHANG);
	return report->tid > 0;
}

/* Of an end, it gives only the thread. */
static bool peek(pid_t tid, struct report *report)
{
	siginfo_t info = {0};

	waitid(tid == ANY_THREAD ? P_ALL : P_PID, (id_t)tid, &info,
	       WEXITED | WNOHANG | WNOWAIT | __WALL);
	*report = (struct report){info.si_pid,
				  info.si_code == CLD_TRAPPED ? W_STOPCODE(info.si_status) : 0};
	return report->tid > 0;
}

void reports_defer(struct monitor *monitor, pid_t tid, int status)
{
	if (!vec_push(&monitor->backlog, (struct report){tid, status}))
		monitor->channel.failure = -ENOMEM;
}

bool reports_have(const struct monitor *monitor, pid_t tid)
{
	vec_each(report, &monitor->backlog)
		if (report->tid == tid)
			return true;
	return false;
}

/* ---- Waiting for one thread ---- */

/* Threads at their exit event are let go at once. Returns false if `tid` has reported already. */
static bool clear_the_way(struct monitor *monitor, pid_t tid)
{
	for (size_t i = 0; i < monitor->backlog.count;) {
		struct report report = monitor->backlog.items[i];

		if (report.tid == tid)
			return false;
		if (report.status >> 16 != PTRACE_EVENT_EXIT) {
			i++;
			continue;
		}
		vec_keep(other, &monitor->backlog, other != &monitor->backlog.items[i]);
		stops_handle(monitor, report.tid, report.status);
	}
	return true;
}

void reports_reap_dying(struct monitor *monitor)
{
	struct report report;

	while (take(ANY_THREAD, &report))
		reports_defer(monitor, report.tid, report.status);
	clear_the_way(monitor, ANY_THREAD);
}

/* In a crowd a thread can wait long for a processor, and taking every report then is slow. */
static uint64_t patience_for(const struct monitor *monitor, pid_t tid)
{
	const struct thread *thread = map_get(&monitor->threads, (uint64_t)tid);

	return monitor->threads.count > CROWD && thread && thread->process->pid != tid
		       ? STEP_TIMEOUT / 2
		       : LEADER_PATIENCE;
}

bool reports_wait_for(struct monitor *monitor, pid_t tid, int *status)
{
	uint64_t start = monotonic_ns(), patience = patience_for(monitor, tid);
	pid_t wanted = tid;
	struct report report;

	while (clear_the_way(monitor, tid)) {
		if (take(wanted, &report) && report.tid == tid) {
			*status = report.status;
			return true;
		}
		if (report.tid > 0) {
			reports_defer(monitor, report.tid, report.status);
		} else if (report.tid < 0 ||
			   !monitor_await_signal(
				   monitor, start + (wanted == tid ? patience : STEP_TIMEOUT))) {
			if (wanted == ANY_THREAD)
				return false;
			wanted = ANY_THREAD;
		}
	}
	return false;
}

bool reports_take(struct monitor *monitor, pid_t tid, int *status)
{
	if (reports_wait_for(monitor, tid, status))
		return true;
	vec_each(report, &monitor->backlog) {
		if (report->tid == tid) {
			*status = report->status;
			vec_keep(other, &monitor->backlog, other != report);
			return true;
		}
	}
	return false;
}

/* ---- Serving all threads ---- */

static bool holds_a_signal(const struct monitor *monitor, struct report report)
{
	const struct thread *thread = map_get(&monitor->threads, (uint64_t)report.tid);
	int signal = WSTOPSIG(report.status);

	return thread && WIFSTOPPED(report.status) && report.status >> 16 == 0 &&
	       signal != SYSCALL_STOP &&
	       (signal != SIGTRAP || !thread->space->armed.has_breakpoints);
}

static void handle_untaken(struct monitor *monitor, struct report report)
{
	struct report left;

	stops_handle(monitor, report.tid, report.status);

	const struct thread *thread = map_get(&monitor->threads, (uint64_t)report.tid);

	if ((!thread || thread->state != THREAD_RUNNING) && take(report.tid, &left) &&
	    left.status != report.status)
		reports_defer(monitor, left.tid, left.status);
}

/* Handles a signal at once, and puts any other report in the backlog. False if there is none. */
static bool collect(struct monitor *monitor, pid_t tid, size_t *handled)
{
	struct report report = {.tid = tid};

	/* Under breakpoints alone a look before each report would slow every hit. */
	bool looks = monitor->jump_backend || monotonic_ns() - monitor->last_exit < LONGEST_EXIT;

	if (looks && !peek(tid, &report))
		return false;

	const struct process *ended =
		looks && !report.status ? map_get(&monitor->processes, (uint64_t)report.tid) : NULL;

	if (ended)
		wait_before_reaping(monitor, ended);
	if (monitor->jump_backend && holds_a_signal(monitor, report)) {
		handle_untaken(monitor, report);
		++*handled;
	} else if (take(report.tid, &report)) {
		reports_defer(monitor, report.tid, report.status);
	}
	return report.tid > 0 || looks;
}

static void collect_from_each(struct monitor *monitor)
{
	AUTO_VEC VEC(pid_t) tids = {0};
	const struct thread *thread;
	size_t handled = 0;

	map_each(thread, &monitor->threads)
		if (!vec_push(&tids, thread->tid))
			monitor->channel.failure = -ENOMEM;
	vec_each(tid, &tids)
		collect(monitor, *tid, &handled);
}

/*
 * The kernel's search always starts at the same thread, and one that is resumed at once could
 * starve the rest. So collect all reports before resuming, and after a run of signals ask each
 * thread.
 */
static void collect_all(struct monitor *monitor)
{
	size_t handled = 0;

	while (monitor->may_have_reports &&
	       handled < MAX(monitor->threads.count, REPORTS_PER_TURN)) {
		monitor->may_have_reports = collect(monitor, ANY_THREAD, &handled);
		if (monitor->threads.count == 1 && monitor->backlog.count)
			return;
	}
	if (monitor->may_have_reports)
		collect_from_each(monitor);
}

void reports_expect(struct monitor *monitor, pid_t tid)
{
	struct crowd *crowd = &monitor->crowd;

	for (size_t i = 0; i < ARRAY_SIZE(crowd->recent); i++)
		if (crowd->recent[i] == tid)
			return;
	crowd->recent[crowd->next++ % ARRAY_SIZE(crowd->recent)] = tid;
}

/*
 * A wait for any thread makes the kernel look at each of them, and one for a named thread does not.
 * So those that are likely to have stopped are asked at once, and all the others now and then.
 */
static void collect_in_crowd(struct monitor *monitor)
{
	struct crowd *crowd = &monitor->crowd;
	size_t handled = 0, searches = 0;

	if (monitor->may_have_reports) {
		monitor->may_have_reports = false;
		crowd->owes_search = true;
		for (size_t i = 0; i < ARRAY_SIZE(crowd->recent); i++)
			if (crowd->recent[i] > 0)
				collect(monitor, crowd->recent[i], &handled);
	}

	uint64_t start = monotonic_ns();

	if (crowd->owes_search && start >= crowd->next_search) {
		while (searches < SEARCHES_AT_ONCE && collect(monitor, ANY_THREAD, &handled))
			searches++;
		crowd->owes_search = searches == SEARCHES_AT_ONCE;
		if (crowd->owes_search)
			collect_from_each(monitor);

		uint64_t end = monotonic_ns();

		crowd->next_search = end + MIN(REST_PER_SEARCH * (end - start), LONGEST_REST);
	}
}

void reports_handle(struct monitor *monitor)
{
	if (monitor->threads.count > CROWD || monitor->crowd.owes_search)
		collect_in_crowd(monitor);
	else
		collect_all(monitor);
	for (size_t left = MAX(monitor->backlog.count, REPORTS_PER_TURN);
	     left > 0 && monitor->backlog.count; left--) {
		struct report report = monitor->backlog.items[0];

		memmove(monitor->backlog.items, monitor->backlog.items + 1,
			--monitor->backlog.count * sizeof(report));
		stops_handle(monitor, report.tid, report.status);
		if (monitor->threads.count == 1 && !monitor->backlog.count)
			collect_all(monitor);
	}
}
