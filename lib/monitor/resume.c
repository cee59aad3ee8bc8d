#include "monitor/resume.h"

#include <sys/ptrace.h>

#include "monitor/patch/position.h"
#include "monitor/process/loader_watch.h"
#include "monitor/ring/holds.h"
#include "monitor/signal/partial_io.h"

/*
 * An interrupt is reported ahead of a signal that is already queued. If that signal is a
 * breakpoint's trap, a fault in our code or the doorbell, it has to be taken while we still know
 * what it means.
 */
static bool has_signal_of_ours(struct thread *thread)
{
	siginfo_t queued[32];
	struct __ptrace_peeksiginfo_args range = {.nr = ARRAY_SIZE(queued)};
	uint64_t mask;

	if ((!thread->space->armed.patches.count && !thread->space->youth.stage) ||
	    !thread_get_mask(thread, &mask))
		return false;

	bool rang = position_doorbell(thread) == DOORBELL_RUNG;

	for (long count; (count = ptrace(PTRACE_PEEKSIGINFO, thread->tid, &range, queued)) > 0;
	     range.off += (uint64_t)count) {
		for (long i = 0; i < count; i++) {
			int signal = queued[i].si_signo;

			if (!(mask & signal_bit(signal)) &&
			    (signal == SIGTRAP || signal_is_fault(&queued[i]) ||
			     (rang && signal == DOORBELL_SIGNAL)))
				return true;
		}
	}
	return false;
}

/*
 * PTRACE_SYSCALL costs two stops for each call, so it is only used while some module waits for one.
 */
static bool must_stop_at_system_calls(const struct thread *thread)
{
	return thread->loading || thread->space->loader.silent || thread->wait.deadline ||
	       thread->retry.patience || thread->last_call.outcome != CALL_UNKNOWN ||
	       thread->hooked.patience || thread->hooked.concern ||
	       thread->space->youth.stage == YOUTH_FOLLOWED;
}

/* Until the first plan is in force, there is no runtime to finish a transfer for the thread. */
static bool must_wait_for_arena(struct thread *thread, int signal)
{
	const struct address_space *space = thread->space;

	return space->stop.is_put_off && !space->armed.patches.count &&
	       partial_io_is_cut_short(thread, signal);
}

/*
 * A thread that sleeps, or waits for its child or for SIGCONT, would not have run anyway. In a
 * trampoline there is no telling whether its hit has been stamped.
 */
static bool has_lost_time(struct thread *thread)
{
	return thread->hold.counts && !thread->group_stopped && thread->stop != REPORT_VFORK &&
	       thread->stop != REPORT_EXEC && thread_registers(thread) &&
	       !registers_will_restart(&thread->registers) && thread_next_call(thread) < 0 &&
	       !position_is_in_trampoline(thread);
}

void thread_resume(struct thread *thread, int signal)
{
	bool in_signal_code = report_is_in_signal_code(thread->stop);

	if (!thread_is_at_rest(thread))
		return;
	thread->is_held |= in_signal_code && must_wait_for_arena(thread, signal);
	if (thread->is_held && thread->state == THREAD_PARKED && !signal)
		return;

	bool is_stopping = thread->space->state != SPACE_RUNNING || thread->is_held;

	if (is_stopping)
		holds_count_stop(thread);
	if (!is_stopping && thread->space->loader.watch_is_due)
		loader_watch_update(thread->space);

	int request = must_stop_at_system_calls(thread) ? PTRACE_SYSCALL : PTRACE_CONT;

	if (in_signal_code && (!is_stopping || signal))
		partial_io_continue(thread, signal);
	thread_flush_registers(thread);
	if (is_stopping && !signal && in_signal_code) {
		if (!has_signal_of_ours(thread)) {
			thread_set_state(thread, THREAD_PARKED);
			return;
		}
	} else if (!is_stopping && thread->stop == REPORT_GROUP_STOP) {
		request = PTRACE_LISTEN;
	} else if (is_stopping || thread->group_stopped) {
		thread_interrupt(thread); /* again, since any stop cancels one that is pending */
	}
	if (has_lost_time(thread))
		holds_on_resume(thread);
	thread->hold.since = 0;
	thread->space->proc.is_scanned = false;
	thread->asleep = (struct sleep_sample){0};
	thread->resumed_at = monotonic_ns();
	if (signal)
		thread->mask_notes.last_signal = signal;
	thread_continue(thread, request, signal);
}
