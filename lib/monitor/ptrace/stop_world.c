#include "monitor/ptrace/stop_world.h"

#include "monitor/signal/timed_waits.h"

#define MOST_DOUBLINGS 8U

/* Holds the thread whose stop is being handled, or a forked child. Returns whether there is one. */
static bool hold_cause(struct address_space *space)
{
	bool has_cause = false;

	vec_each(each, &space->threads) {
		struct thread *thread = *each;

		if (thread->state == THREAD_STOPPED ||
		    (thread->state == THREAD_NEW && space->threads.count == 1))
			has_cause = thread->is_held = true;
	}
	return has_cause;
}

void stop_world_put_off(struct address_space *space)
{
	hold_cause(space);
	space->stop.is_put_off = space->monitor->tracees.has_put_off_work = true;
}

void stop_world(struct address_space *space, unsigned int work)
{
	bool has_cause = work & (WORK_ARM | WORK_REBUILD) && hold_cause(space);
	bool is_urgent = has_cause && work & WORK_REBUILD;

	space->stop.work |= work;
	space->stop.rebuilds += (work & WORK_REBUILD) != 0;
	space->stop.holds_all |= is_urgent;
	if (!space->stop.is_put_off || is_urgent || work & ~(unsigned int)WORK_OF_ARMING)
		stop_world_now(space);
}

void stop_world_now(struct address_space *space)
{
	struct world_stop *stop = &space->stop;
	uint64_t now = monotonic_ns();

	if (space->state != SPACE_RUNNING)
		return;
	stop->stuck_tid = 0;
	stop->began_at = now;
	address_space_set_state(space, SPACE_STOPPING);
	if (!stop->attempts)
		stop->deadline = now + STOP_PATIENCE;
	stop->next_look = now + (SLEEPER_PATIENCE << MIN(stop->attempts, MOST_DOUBLINGS));
	stop->attempts++;
	monitor_wake_at(space->monitor,
			stop->work & WORK_ATTACH ? now + NEWCOMER_CHECK : stop->next_look);
	vec_each(thread, &space->threads)
		wait_sample(*thread);
	vec_each(thread, &space->threads)
		if ((*thread)->state == THREAD_RUNNING)
			thread_interrupt(*thread);
}
