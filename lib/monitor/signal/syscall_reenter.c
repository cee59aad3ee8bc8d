#include "monitor/signal/syscall_reenter.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "monitor/process/address_space.h"
#include "monitor/ptrace/run.h"
#include "monitor/signal/syscall_restart.h"

/* The kernel goes on with these by restart_syscall, which keeps to the first deadline. */
static const int64_t timed_calls[] = {SYS_nanosleep, SYS_clock_nanosleep, SYS_futex};

/*
 * The thread may only have been about to make its call, so none of these changes a map or a thread.
 */
static const int64_t sleeping_calls[] = {
	SYS_restart_syscall, SYS_nanosleep,
	SYS_clock_nanosleep, SYS_futex,
	SYS_ppoll,	     SYS_pselect6,
	SYS_rt_sigsuspend,   SYS_wait4,
	SYS_waitid,	     SYS_read,
	SYS_readv,	     SYS_write,
	SYS_writev,	     SYS_accept,
	SYS_accept4,	     SYS_connect,
	SYS_recvfrom,	     SYS_recvmsg,
	SYS_recvmmsg,	     SYS_sendto,
	SYS_sendmsg,	     SYS_sendmmsg,
	SYS_sendfile,	     SYS_splice,
	SYS_openat,	     SYS_flock,
	SYS_fcntl,	     SYS_msgrcv,
	SYS_msgsnd,	     SYS_mq_timedreceive,
	SYS_mq_timedsend,
};

static bool is_at_one_of(struct thread *thread, const int64_t *numbers, size_t count)
{
	int64_t number =
		thread->last_call.outcome == CALL_STEPPED_BACK ? -1 : thread_next_call(thread);

	for (size_t i = 0; i < count; i++)
		if (numbers[i] == number)
			return true;
	return false;
}

/* A signal that comes first is blocked, which has the kernel queue it again. */
static bool run_to_entry(struct thread *thread)
{
	int signal = 0;
	bool masked = false;
	uint64_t mask;

	if (!thread_get_mask(thread, &mask))
		return false;
	do {
		if (signal)
			thread_set_mask(thread, UINT64_MAX);
		masked |= signal != 0;
		if (!thread_run(thread, PTRACE_SYSCALL, signal))
			return false;
		signal = thread->stop_signal;
	} while (thread->stop != REPORT_SYSCALL);
	if (masked)
		thread_set_mask(thread, mask);
	return true;
}

static bool reenter(struct thread *thread)
{
	if (!run_to_entry(thread) || !thread_run_to(thread, PTRACE_CONT, true))
		return false;
	syscall_restart_after_interruption(thread, 0);
	thread_flush_registers(thread);
	thread_set_state(thread, THREAD_PARKED);
	return true;
}

bool syscall_reenter_to_see_timer(struct thread *thread)
{
	return !is_at_one_of(thread, timed_calls, ARRAY_SIZE(timed_calls)) || reenter(thread);
}

void syscall_reenter_to_sleep_again(struct thread *thread)
{
	if (is_at_one_of(thread, sleeping_calls, ARRAY_SIZE(sleeping_calls)))
		reenter(thread);
}
