#include "monitor/ptrace/thread.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>

#define TO(state) STATE_BIT(THREAD_##state)

/*
 * A thread can be killed in any state, and then goes to EXITING. It comes back from there in two
 * ways: a stop that it made earlier is handled late, or it was a leader, and an exec has given its
 * id to a thread that we seize.
 */
static const struct state_row rows[] = {
	[THREAD_NEW] = {"new", TO(RUNNING) | TO(STOPPED) | TO(EXITING)},
	[THREAD_RUNNING] = {"running", TO(STOPPED) | TO(AWAY) | TO(EXITING)},
	[THREAD_STOPPED] = {"stopped", TO(RUNNING) | TO(PARKED) | TO(VFORKING) | TO(EXITING)},
	[THREAD_PARKED] = {"parked", TO(RUNNING) | TO(STOPPED) | TO(EXITING)},
	[THREAD_VFORKING] = {"vforking", TO(STOPPED) | TO(EXITING)},
	[THREAD_AWAY] = {"away", TO(STOPPED) | TO(EXITING)},
	[THREAD_EXITING] = {"exiting", TO(RUNNING) | TO(STOPPED)},
};

void thread_set_state(struct thread *thread, enum thread_state state)
{
	state_table_check(&(struct state_table){"thread", rows}, thread->tid, thread->state, state,
			  &thread->monitor->log, &thread->monitor->failure);
	thread->state = state;
}

void thread_note_stop(struct thread *thread, struct report report)
{
	thread_set_state(thread, THREAD_STOPPED);
	thread->stop = report.kind;
	thread->stop_signal = report.signal;
	thread->has_registers = thread->registers_changed = thread->died_on_resume = false;
	if (report_is_event_stop(report.kind))
		thread->group_stopped = report.kind == REPORT_GROUP_STOP;
}

bool thread_continue(struct thread *thread, int request, int signal)
{
	thread_flush_registers(thread);
	thread_set_state(thread, THREAD_RUNNING);
	if (ptrace((enum __ptrace_request)request, thread->tid, NULL,
		   as_pointer((uint64_t)signal)) == 0)
		return true;
	thread->died_on_resume = errno == ESRCH;
	return false;
}

bool thread_is_dying(const struct thread *thread)
{
	siginfo_t info;

	if (thread->state == THREAD_EXITING || thread->died_on_resume ||
	    reports_have_end(&thread->monitor->reports, thread->tid))
		return true;
	if (!thread_is_at_rest(thread) && thread->state != THREAD_VFORKING)
		return false;
	if (ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &info) < 0)
		return errno == ESRCH;
	return info.si_code == (SIGTRAP | PTRACE_EVENT_EXIT << 8);
}

void thread_interrupt(const struct thread *thread)
{
	ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
}

void thread_detach(struct thread *thread)
{
	thread_flush_registers(thread);
	debug_log(&thread->monitor->log, "thread %d is detached", thread->tid);
	ptrace(PTRACE_DETACH, thread->tid, NULL, NULL);
}

const struct registers *thread_registers(struct thread *thread)
{
	if (!thread->has_registers)
		thread->has_registers = registers_get(thread->tid, &thread->registers) == 0;
	return thread->has_registers ? &thread->registers : NULL;
}

struct registers *thread_edit_registers(struct thread *thread)
{
	thread->registers_changed = thread_registers(thread);
	return &thread->registers;
}

void thread_flush_registers(struct thread *thread)
{
	if (thread->registers_changed)
		registers_set(thread->tid, &thread->registers);
	thread->registers_changed = false;
}

bool thread_get_mask(const struct thread *thread, uint64_t *mask)
{
	return ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof(*mask), mask) == 0;
}

void thread_set_mask(const struct thread *thread, uint64_t mask)
{
	ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof(mask), &mask);
}

int thread_copy_fd(const struct thread *thread, int fd)
{
	AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, thread->process->pid, 0);

	return (int)syscall(SYS_pidfd_getfd, process, fd, 0);
}

bool thread_is_kernel_worker(struct thread *thread)
{
	return thread_registers(thread) && !registers_pc(&thread->registers) &&
	       !registers_sp(&thread->registers);
}

bool signal_is_fault(const siginfo_t *info)
{
	int signal = info->si_signo;

	return info->si_code > 0 && (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
				     signal == SIGFPE || signal == SIGTRAP);
}
