#include "monitor/release.h"

#include "monitor/ptrace/stop_world.h"
#include "monitor/resume.h"

static void resume_parked(struct address_space *space)
{
	channel_flush(&space->monitor->host.channel);
	vec_each(thread, &space->threads)
		if ((*thread)->state == THREAD_PARKED && !(*thread)->is_held)
			thread_resume(*thread, 0);
}

void release_all(struct address_space *space)
{
	space->stop.is_put_off = space->stop.holds_all = false;
	vec_each(thread, &space->threads)
		(*thread)->is_held = false;
	if (space->state != SPACE_RUNNING)
		address_space_set_state(space, SPACE_RUNNING);
	resume_parked(space);
}

void release_until_prepared(struct address_space *space)
{
	uint64_t now = monotonic_ns();
	bool any_runs = false;

	vec_each(thread, &space->threads) {
		(*thread)->is_held |= space->stop.holds_all;
		any_runs |= !(*thread)->is_held;
	}
	/* The threads get at least as much time as the stop has taken from them. */
	space->stop.not_before = any_runs ? now + (now - space->stop.began_at) : 0;
	stop_world_put_off(space);
	address_space_set_state(space, SPACE_RUNNING);
	monitor_wake_at(space->monitor, now);
	resume_parked(space);
}
