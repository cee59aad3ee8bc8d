/*
 * If the monitor dies, a thread that is stopped for a signal gets that signal only if its report
 * was never taken. So where a process would survive us, such a report is looked at with WNOWAIT and
 * left with the kernel. Resuming the thread clears it.
 */
#include "monitor/collect.h"

#include "monitor/ptrace/stop_world.h"
#include "monitor/signal/timed_waits.h"
#include "monitor/stops.h"
#include "proc/status.h"

/* For this long after a thread's exit stop, a process may be about to end. */
#define LONGEST_EXIT NS_PER_SECOND

#define REPORTS_PER_TURN 64
#define SEARCHES_AT_ONCE 2

/* Searches take about a fifth of the time at most, and one is never put off for long. */
#define REST_PER_SEARCH 4
#define LONGEST_REST (10 * NS_PER_MS)

/* This many signals within the time of a burst begin one. */
#define BURST_SIGNALS 16
#define BURST_TIME (4 * NS_PER_MS)

/* A thread that sleeps this long after its last stop is not about to make another. */
#define SETTLED (20 * NS_PER_MS)

/*
 * Reaping a child sends its parent SIGCHLD, which wakes a traced parent that would have ignored it.
 * If the thread that made the child cannot take the signal at once, the kernel wakes another.
 * Should the first then get to the signal before it, the other's wait would fail with no stop for
 * us to see. So they are all made to stop.
 */
static void before_reaping(struct monitor *monitor, const struct process *child)
{
	struct thread *parent = thread_find(monitor, child->parent_tid);
	struct status status;

	if (!parent || (parent->process->thread_count == 1 && !wait_needs_sample(parent)) ||
	    status_read(parent->tid, &status, NULL) < 0 ||
	    (status.caught | status.blocked | status.ignored) & signal_bit(SIGCHLD))
		return;
	if (parent->process->thread_count > 1 &&
	    (status.state != 'S' || monotonic_ns() - parent->resumed_at < SETTLED))
		stop_world(parent->space, WORK_HANDLERS);
	else
		wait_sample(parent);
}

/* Breakpoints without the rescue handler would not survive us, so they are not worth a look. */
static bool must_stay_untaken(const struct monitor *monitor, struct report report)
{
	const struct thread *thread = thread_find(monitor, report.tid);

	return thread && report.kind == REPORT_SIGNAL &&
	       (report.signal != SIGTRAP || !thread->space->armed.has_breakpoints ||
		thread->space->rescue.is_active);
}

static void handle_untaken(struct monitor *monitor, struct report report)
{
	struct report left;

	stops_handle(monitor, report);

	const struct thread *thread = thread_find(monitor, report.tid);

	if ((!thread || thread->state != THREAD_RUNNING) && report_take(report.tid, &left) &&
	    left.status != report.status)
		reports_defer(&monitor->reports, left);
}

/* Handles a signal at once, and puts any other report in the backlog. False if there is none. */
static bool collect(struct monitor *monitor, pid_t tid, size_t *handled)
{
	struct report report = {.tid = tid};

	/* Under breakpoints alone a look before each report would slow every hit. */
	bool looks = monitor->mode.jump_backend ||
		     monotonic_ns() - monitor->reports.last_exit < LONGEST_EXIT;

	if (looks && !report_peek(tid, &report))
		return false;

	const struct process *ended =
		report.kind == REPORT_GONE ? process_find(monitor, report.tid) : NULL;

	if (ended)
		before_reaping(monitor, ended);
	if (monitor->mode.jump_backend && must_stay_untaken(monitor, report)) {
		handle_untaken(monitor, report);
		++*handled;
	} else if (report_take(report.tid, &report)) {
		reports_defer(&monitor->reports, report);
	}
	return report.tid > 0 || looks;
}

static void collect_from_each(struct monitor *monitor)
{
	AUTO_VEC VEC(pid_t) tids = {0};
	const struct thread *thread;
	size_t handled = 0;

	map_each(thread, &monitor->tracees.threads)
		if (!vec_push(&tids, thread->tid))
			monitor_out_of_memory(monitor);
	vec_each(tid, &tids)
		collect(monitor, *tid, &handled);
}

/*
 * The kernel's search always starts at the same thread, and one that is resumed at once could
 * starve the rest. So collect all reports before resuming, and after a run of signals ask each
 * thread.
 */
static void collect_all(struct collector *collector, struct monitor *monitor)
{
	size_t handled = 0;

	while (monitor->reports.may_have_more &&
	       handled < MAX(monitor->tracees.threads.count, REPORTS_PER_TURN)) {
		monitor->reports.may_have_more = collect(monitor, ANY_THREAD, &handled);
		if (monitor->tracees.threads.count == 1 && monitor->reports.backlog.count)
			return;
	}
	collector->signal_count += handled;
	if (monitor->reports.may_have_more)
		collect_from_each(monitor);
}

/*
 * A wait for any thread makes the kernel look at each of them, and one for a named thread does not.
 * So those that are likely to have stopped are asked at once, and all the others now and then.
 */
static void collect_in_crowd(struct collector *collector, struct monitor *monitor)
{
	const pid_t *senders = monitor->reports.senders;
	size_t handled = 0, searches = 0;

	if (monitor->reports.may_have_more) {
		monitor->reports.may_have_more = false;
		collector->owes_search = true;
		for (size_t i = 0; i < ARRAY_SIZE(monitor->reports.senders); i++)
			if (senders[i] > 0)
				collect(monitor, senders[i], &handled);
	}

	uint64_t start = monotonic_ns();

	if (collector->owes_search && start >= collector->next_search) {
		while (searches < SEARCHES_AT_ONCE && collect(monitor, ANY_THREAD, &handled))
			searches++;
		collector->owes_search = searches == SEARCHES_AT_ONCE;
		if (collector->owes_search)
			collect_from_each(monitor);

		uint64_t end = monotonic_ns();

		collector->next_search = end + MIN(REST_PER_SEARCH * (end - start), LONGEST_REST);
	}
}

/* Whether the event loop has nothing to do until then, as far as the monitor knows. */
static bool can_be_spared(const struct monitor *monitor, uint64_t until)
{
	return monitor->state == MONITOR_TRACING && !monitor->request.open &&
	       !monitor->reports.backlog.count && !monitor->tracees.stopping_count &&
	       monitor->tracees.threads.count <= CROWD && !monitor_has_failed(monitor) &&
	       !channel_has_output(&monitor->host.channel) &&
	       (!monitor->next_wake || monitor->next_wake >= until);
}

/*
 * The way through the event loop takes three system calls that a signal does not need: the poll,
 * the read of SIGCHLD, and the wait that finds no more. So while signals come fast, the monitor
 * sleeps in the wait itself, and leaves its descriptors alone for a moment.
 */
static void follow_burst(struct collector *collector, struct monitor *monitor)
{
	uint64_t now = monotonic_ns(), end = now + BURST_TIME;
	struct report report;

	if (collector->signal_count < BURST_SIGNALS) {
		if (now - collector->signals_since > BURST_TIME) {
			collector->signals_since = now;
			collector->signal_count = 0;
		}
		return;
	}
	collector->signals_since = now;
	collector->signal_count = 0;
	if (!can_be_spared(monitor, end) || !ticker_start(&collector->ticker, BURST_TIME))
		return;
	while (now < end && can_be_spared(monitor, end) && report_await(&report) &&
	       must_stay_untaken(monitor, report)) {
		handle_untaken(monitor, report);
		collector->signal_count++;
		now = monotonic_ns();
	}
	ticker_stop(&collector->ticker);
	/* The kernel's search favours some threads, so all get their turn before the next burst. */
	collect_from_each(monitor);
	monitor->reports.may_have_more = true;
}

void collect_and_handle(struct collector *collector, struct monitor *monitor)
{
	struct reports *reports = &monitor->reports;

	if (monitor->tracees.threads.count > CROWD || collector->owes_search)
		collect_in_crowd(collector, monitor);
	else
		collect_all(collector, monitor);
	for (size_t left = MAX(reports->backlog.count, REPORTS_PER_TURN);
	     left > 0 && reports->backlog.count; left--) {
		stops_handle(monitor, reports_remove(reports, 0));
		if (monitor->tracees.threads.count == 1 && !reports->backlog.count)
			collect_all(collector, monitor);
	}
	follow_burst(collector, monitor);
}
