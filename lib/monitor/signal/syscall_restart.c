#include "monitor/signal/syscall_restart.h"

#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "monitor/patch/position.h"
#include "monitor/ptrace/run.h"
#include "monitor/seccomp/sandbox.h"
#include "monitor/signal/timed_waits.h"
#include "monitor/signal/wait_deadline.h"
#include "proc/status.h"

#define HANDLER_PATIENCE 1024
#define RESUME_BY_KERNEL 516 /* the kernel's ERESTART_RESTARTBLOCK */

static void note_call(struct thread *thread, struct last_call call)
{
	call.sp = registers_sp(&thread->registers);
	thread->last_call = call;
}

static bool is_last_call(const struct thread *thread)
{
	return thread->last_call.outcome != CALL_UNKNOWN &&
	       thread->last_call.sp == registers_sp(&thread->registers);
}

/*
 * Whether the thread is at or past a call that the kernel has forgotten. Past it, the registers are
 * made to show that call again.
 */
static bool recall(struct thread *thread)
{
	struct memory memory = address_space_memory(thread->space);
	bool is_before = thread_next_call(thread) >= 0;

	if (is_before && is_last_call(thread) && thread->last_call.outcome == CALL_STEPPED_BACK) {
		registers_cancel_restart(thread_edit_registers(thread));
		thread->last_call.outcome = CALL_UNKNOWN;
	}
	if (is_before)
		return true;
	return !is_last_call(thread) && registers_recall(thread->tid, &thread->registers, &memory);
}

static bool is_caught(const struct thread *thread, int signal)
{
	struct status status;

	return signal && status_read(thread->tid, &status, NULL) == 0 &&
	       status.caught & signal_bit(signal);
}

void syscall_restart_keep_result(struct thread *thread)
{
	struct memory memory = address_space_memory(thread->space);
	struct registers copy = thread->registers;

	if (!is_last_call(thread) && registers_recall(thread->tid, &copy, &memory))
		note_call(thread, (struct last_call){.outcome = CALL_ANSWERED, .patience = 1});
}

void syscall_restart_on_system_call(struct thread *thread, const struct system_call *call)
{
	struct last_call *last = &thread->last_call;

	/* The return from a handler is the one call that has no number at its end. */
	if (is_last_call(thread) && call->number < 0)
		last->patience = 1;
	else if (last->outcome != CALL_UNKNOWN && (is_last_call(thread) || --last->patience == 0))
		last->outcome = CALL_UNKNOWN;
}

static bool has_no_effect(const struct thread *thread, int signal)
{
	uint64_t by_default = signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) |
			      signal_bit(SIGWINCH);
	struct status status;

	return !signal || (status_read(thread->tid, &status, NULL) == 0 &&
			   (status.ignored | (by_default & ~status.caught)) & signal_bit(signal));
}

/*
 * A kernel that has stepped the thread back turns its call into restart_syscall as it resumes. So
 * we let it, skip that call before a seccomp filter sees it, and leave the thread as if its own
 * call had failed.
 */
static bool take_over_restart(struct thread *thread, int signal)
{
	struct registers past = thread->registers;
	struct system_call call;
	uint64_t mask;

	if (thread_next_call(thread) < 0)
		return false;
	registers_cancel_restart(&past);
	registers_system_call(&past, &call);
	if (!wait_is_resumed_by_kernel(&call))
		return false;
	if (is_last_call(thread) && thread->last_call.outcome == CALL_STEPPED_BACK)
		return true;
	if (sandbox_may_restart(thread) || !has_no_effect(thread, signal) ||
	    !thread_get_mask(thread, &mask))
		return false;
	thread_set_mask(thread, UINT64_MAX);
	if (!thread_run_to(thread, SKIP_NEXT_CALL, false) ||
	    !thread_run_to(thread, PTRACE_CONT, true))
		return false;
	thread_set_mask(thread, mask);
	*thread_edit_registers(thread) = past;
	return true;
}

/* The first interruption sets a deadline, and later ones keep to it. */
static void restart(struct thread *thread, int signal)
{
	struct system_call call;

	if (!thread_registers(thread))
		return;

	bool is_taken_over = take_over_restart(thread, signal);
	bool was_forgotten = recall(thread) || is_taken_over;

	position_leave_partial_io(thread);
	if (was_forgotten && is_caught(thread, signal)) {
		note_call(thread, (struct last_call){.outcome = CALL_ANSWERED,
						     .patience = HANDLER_PATIENCE});
		return;
	}
	registers_system_call(&thread->registers, &call);
	is_taken_over |= call.result == -RESUME_BY_KERNEL && wait_is_resumed_by_kernel(&call) &&
			 !sandbox_may_restart(thread);
	if (!is_taken_over && (call.result != -EINTR || !wait_can_restart(call.number)))
		return;
	if (!thread->wait.deadline) {
		thread->wait = (struct timed_wait){call.number,
						   registers_call_address(&thread->registers), 0};
		if (!wait_find_deadline(thread, &call, &thread->wait.deadline))
			return;
	}
	if (thread->wait.deadline && monotonic_ns() >= thread->wait.deadline) {
		registers_set_result(thread_edit_registers(thread),
				     wait_timed_out_result(thread, &call));
		thread->wait.deadline = 0;
		return;
	}
	registers_request_restart(thread_edit_registers(thread));
	if (was_forgotten)
		note_call(thread, (struct last_call){.outcome = CALL_STEPPED_BACK, .patience = 1});
}

/* A handler ends the wait, and may never return to it. */
void syscall_restart_after_interruption(struct thread *thread, int signal)
{
	restart(thread, signal);
	if (thread->wait.deadline && is_caught(thread, signal))
		thread->wait.deadline = thread->wake_at = 0;
}

void syscall_restart_on_timed_wait(struct thread *thread, const struct system_call *call,
				   bool is_exit)
{
	/*
	 * The timer is only set once the thread is back in the call, where an interrupt ends the
	 * wait.
	 */
	if (!is_exit) {
		thread->wake_at = thread->wait.deadline;
		monitor_wake_at(thread->monitor, thread->wake_at);
		return;
	}
	/* The kernel takes our restart for a second attempt, whose timeout has another errno. */
	if (call->number == SYS_connect && thread->wait.number == SYS_connect &&
	    call->result == -EALREADY)
		registers_set_result(thread_edit_registers(thread), -EINPROGRESS);
	if (call->number != thread->wait.number ||
	    (call->result != -EINTR && call->result != -RESUME_BY_KERNEL))
		thread->wait.deadline = thread->wake_at = 0;
	else
		thread_interrupt(thread); /* this stop may have cancelled our interrupt */
}
