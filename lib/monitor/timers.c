#include "monitor/timers.h"

#include "monitor/process/attach.h"
#include "monitor/ptrace/stop_world.h"
#include "monitor/release.h"
#include "monitor/resume.h"
#include "monitor/signal/delivery.h"
#include "proc/freezer.h"
#include "proc/stat.h"

/*
 * Finds the threads that an attach would wait for in vain. A leader that was seized after its exit
 * event reports nothing until the other threads have ended.
 */
static void check_newcomers(struct address_space *space, uint64_t now)
{
	if (space->state == SPACE_RUNNING || !(space->stop.work & WORK_ATTACH))
		return;
	vec_each(each, &space->threads) {
		struct thread *thread = *each;

		if (thread->state != THREAD_RUNNING)
			continue;
		if (attach_is_in_old_vfork(thread))
			thread_set_state(thread, THREAD_AWAY);
		else if (thread->tid == thread->process->pid && stat_state(thread->tid) == 'Z')
			thread_set_state(thread, THREAD_EXITING);
	}
	monitor_wake_at(space->monitor, now + NEWCOMER_CHECK);
}

/* Tells the host that the work is not done, and why. */
static void report_delay(struct address_space *space, const struct error *err)
{
	if (space->stop.owed)
		open_request_fail(&space->monitor->request, &space->monitor->host, err);
	else
		host_warn(&space->monitor->host, address_space_pid(space), "%s", err->text);
	space->stop.owed = false;
}

static void give_up(struct address_space *space, struct thread *thread)
{
	struct error err;

	error_set(&err, ETIMEDOUT,
		  "thread %d is stuck in the kernel and does not stop; its process's probes change "
		  "when it does",
		  thread->tid);
	report_delay(space, &err);
	space->stop.stuck_tid = thread->tid;
	space->stop.attempts = 0;
	delivery_take_deferred(space);
	if (space->state != SPACE_LEFT)
		release_all(space);
}

/* A thread that waits for a processor is about to stop, but one that sleeps may not be. */
static void let_others_run(struct address_space *space, struct thread *thread, uint64_t now)
{
	struct world_stop *stop = &space->stop;

	if (space->state != SPACE_STOPPING || stop->holds_all || stop->work & WORK_HANDLERS)
		return;
	if (now >= stop->next_look && stat_state(thread->tid) == 'D') {
		stop->stuck_tid = thread->tid;
		delivery_take_deferred(space);
		release_until_prepared(space);
		return;
	}
	if (now >= stop->next_look)
		stop->next_look = now + SLEEPER_PATIENCE;
	monitor_wake_at(space->monitor, stop->next_look);
}

static void check_patience(struct address_space *space, uint64_t now)
{
	struct thread *thread = NULL;

	if (space->state != SPACE_RUNNING)
		thread = address_space_straggler(space);
	else if (space->stop.is_put_off && space->stop.stuck_tid)
		thread = thread_find(space->monitor, space->stop.stuck_tid);
	if (!thread)
		return;
	if (now < space->stop.deadline)
		monitor_wake_at(space->monitor, space->stop.deadline);
	if (process_is_kept_back(address_space_process(space)))
		return;
	if (now < space->stop.deadline)
		let_others_run(space, thread, now);
	else if (!space->monitor->reports.backlog.count)
		give_up(space, thread);
}

/* Nothing tells a tracer of a thaw. */
static void check_freezer(struct address_space *space, uint64_t now)
{
	struct world_stop *stop = &space->stop;
	struct thread *thread = address_space_thread(space);
	struct error err;

	if (!stop->is_frozen || space->state != SPACE_RUNNING)
		return;
	if (now >= stop->next_look) {
		stop->is_frozen = thread && process_is_frozen(thread->tid);
		stop->next_look = now + SLEEPER_PATIENCE;
	}
	monitor_wake_at(space->monitor, stop->next_look);
	if (!stop->is_frozen || !stop->owed || now < stop->deadline)
		return;
	error_set(&err, ETIMEDOUT,
		  "process %d is frozen, as in a paused container; its probes change when it is "
		  "thawed",
		  address_space_pid(space));
	report_delay(space, &err);
}

static void check_alarm(struct thread *thread, uint64_t now)
{
	if (thread->wake_at > now) {
		monitor_wake_at(thread->monitor, thread->wake_at);
		return;
	}
	thread->wake_at = 0;
	if (thread->state == THREAD_PARKED && thread->space->state == SPACE_RUNNING)
		thread_resume(thread, 0);
	else if (thread->state == THREAD_RUNNING && thread->wait.deadline)
		thread_interrupt(thread);
}

void timers_run(struct monitor *monitor)
{
	uint64_t now = monotonic_ns();

	vec_each(space, &monitor->tracees.spaces) {
		check_newcomers(*space, now);
		check_patience(*space, now);
		check_freezer(*space, now);
		vec_each(thread, &(*space)->threads)
			if ((*thread)->wake_at)
				check_alarm(*thread, now);
	}
}
