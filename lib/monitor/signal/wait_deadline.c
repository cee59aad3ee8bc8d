#include "monitor/signal/wait_deadline.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "arch/counter.h"
#include "monitor/patch/syscall_hooks.h"
#include "monitor/signal/timed_waits.h"

/* The counter's rate is measured over the life of the address space, in which the note was left. */
static uint64_t time_of(const struct address_space *space, uint64_t ticks)
{
	if (!space->monitor->settings.use_counter)
		return ticks;

	uint64_t now_ticks = counter_read(), now = monotonic_ns();
	double rate = (double)(now - space->program.epoch.time) /
		      (double)(now_ticks - space->program.epoch.ticks);

	return now - (uint64_t)((double)(now_ticks - MIN(ticks, now_ticks)) * rate);
}

/*
 * Whether the timeout is a point in time, or processor time, so that a restart does not extend it.
 */
static bool keeps_own_time(const struct system_call *call)
{
	int clock = (int)call->arguments[0];

	if (call->number == SYS_futex)
		return ((int)call->arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT;
	return call->number == SYS_clock_nanosleep &&
	       (clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID);
}

/* Whether the kernel has written the time that is left over what was asked for, as in sleep(). */
static bool counts_down(const struct system_call *call)
{
	return (call->number == SYS_nanosleep && call->arguments[0] == call->arguments[1]) ||
	       (call->number == SYS_clock_nanosleep && call->arguments[2] == call->arguments[3]);
}

/* Go interrupts its own threads all the time. No hook fits the wrapper of its later releases. */
static bool is_poll_of_go(const struct thread *thread, const struct system_call *call)
{
	return call->number == SYS_epoll_pwait &&
	       address_space_is_go_at(thread->space, registers_call_address(&thread->registers));
}

bool wait_find_deadline(struct thread *thread, const struct system_call *call, uint64_t *out)
{
	uint64_t timeout = wait_timeout_of(thread, wait_kind_of(call->number), call), began;

	*out = 0;
	if (timeout == NO_TIMEOUT || keeps_own_time(call))
		return true;
	if (!counts_down(call) && syscall_hooks_wait_began(thread, &began)) {
		began = time_of(thread->space, began);
	} else if (counts_down(call) || !sleep_began(thread->tid, &thread->asleep, &began)) {
		if (is_poll_of_go(thread, call))
			return false;
		began = monotonic_ns();
	}
	*out = began + timeout;
	return true;
}
