#include "monitor/ptrace/stop_world.h"

#include "monitor/signal/timed_waits.h"

void stop_world(struct address_space *space, unsigned int work)
{
	space->stop.work |= work;
	if (space->state != SPACE_RUNNING)
		return;
	address_space_set_state(space, SPACE_STOPPING);
	space->stop.deadline = monotonic_ns() + STOP_PATIENCE;
	monitor_wake_at(space->monitor, space->stop.work & WORK_ATTACH
						? monotonic_ns() + NEWCOMER_CHECK
						: space->stop.deadline);
	vec_each(thread, &space->threads)
		wait_sample(*thread);
	vec_each(thread, &space->threads)
		if ((*thread)->state == THREAD_RUNNING)
			thread_interrupt(*thread);
}
