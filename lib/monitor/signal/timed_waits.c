#include "monitor/signal/timed_waits.h"

#include <assert.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "monitor/process/address_space.h"
#include "proc/status.h"

#define EPOLL_PWAIT2 441 /* on every architecture; older headers lack it */
#define URING_EXTENDED_ARGUMENT (1U << 3)
#define URING_OTHER_TIMERS (3U << 5)

/* A wait that began this lately may as well begin again. */
#define JUST_RESUMED (5 * NS_PER_MS)

/*
 * Each of these has done nothing when it fails with EINTR, or like connect goes on when repeated.
 */
static const struct wait_kind restartable[] = {
#ifdef SYS_epoll_wait
	{SYS_epoll_wait, TIMEOUT_MILLISECONDS, 3, 0},
#endif
	{EPOLL_PWAIT2, TIMEOUT_TIMESPEC, 3, 0},
	{SYS_epoll_pwait, TIMEOUT_MILLISECONDS, 3, 0},
	{SYS_rt_sigtimedwait, TIMEOUT_TIMESPEC, 2, -EAGAIN},
	{SYS_semop, TIMEOUT_NONE, 0, 0},
	{SYS_semtimedop, TIMEOUT_TIMESPEC, 3, -EAGAIN},
	{SYS_io_getevents, TIMEOUT_TIMESPEC, 4, 0},
	{SYS_io_uring_enter, TIMEOUT_URING, 4, -ETIME},
	{SYS_accept, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_accept4, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_read, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_readv, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_recvfrom, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_recvmsg, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_recvmmsg, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_connect, TIMEOUT_SEND, 0, -EINPROGRESS},
	{SYS_write, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_writev, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_sendto, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_sendmsg, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_sendmmsg, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_sendfile, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_splice, TIMEOUT_NONE, 0, 0},
};

static_assert(ARRAY_SIZE(restartable) <= CALL_HOOK_CASES, "a wrapper's hook has a case for each");

static const struct wait_kind resumed_by_kernel[] = {
#ifdef SYS_poll
	{SYS_poll, TIMEOUT_MILLISECONDS, 2, 0},
#endif
	{SYS_nanosleep, TIMEOUT_TIMESPEC, 0, 0},
	{SYS_clock_nanosleep, TIMEOUT_TIMESPEC, 2, 0},
	{SYS_futex, TIMEOUT_TIMESPEC, 3, -ETIMEDOUT},
};

static const struct wait_kind *find(const struct wait_kind *kinds, size_t count, int64_t number)
{
	for (size_t i = 0; i < count; i++)
		if (kinds[i].number == number)
			return &kinds[i];
	return NULL;
}

const struct wait_kind *wait_kind_of(int64_t number)
{
	const struct wait_kind *kind = find(restartable, ARRAY_SIZE(restartable), number);

	return kind ? kind : find(resumed_by_kernel, ARRAY_SIZE(resumed_by_kernel), number);
}

bool wait_can_restart(int64_t number)
{
	return find(restartable, ARRAY_SIZE(restartable), number);
}

bool wait_is_resumed_by_kernel(const struct system_call *call)
{
	int operation = (int)call->arguments[1] & FUTEX_CMD_MASK;

	if (call->number == SYS_futex)
		return call->arguments[3] &&
		       (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET);
	if (call->number == SYS_clock_nanosleep)
		return !(call->arguments[1] & TIMER_ABSTIME);
	return find(resumed_by_kernel, ARRAY_SIZE(resumed_by_kernel), call->number);
}

bool wait_next_noted(size_t *position, int64_t *number)
{
	while (*position < ARRAY_SIZE(restartable)) {
		const struct wait_kind *kind = &restartable[(*position)++];

		*number = kind->number;
		if (kind->form != TIMEOUT_NONE)
			return true;
	}
	return false;
}

/* ---- Timeouts ---- */

static uint64_t nanoseconds(int64_t seconds, int64_t rest)
{
	return seconds < 0 || seconds > INT32_MAX
		       ? NO_TIMEOUT
		       : (uint64_t)seconds * NS_PER_SECOND + (uint64_t)rest;
}

static uint64_t read_timespec(const struct address_space *space, uint64_t address)
{
	struct timespec time;

	if (!address || !address_space_read(space, address, &time, sizeof(time)))
		return NO_TIMEOUT;
	return nanoseconds(time.tv_sec, time.tv_nsec);
}

int wait_socket_option(const struct wait_kind *kind)
{
	return kind->form == TIMEOUT_SEND ? SO_SNDTIMEO : SO_RCVTIMEO;
}

static uint64_t socket_timeout(const struct thread *thread, uint64_t fd, int option)
{
	AUTO_CLOSE int copy = thread_copy_fd(thread, (int)fd);
	struct timeval time;
	socklen_t size = sizeof(time);

	if (getsockopt(copy, SOL_SOCKET, option, &time, &size) < 0 ||
	    (!time.tv_sec && !time.tv_usec))
		return NO_TIMEOUT;
	return nanoseconds(time.tv_sec, time.tv_usec * 1000);
}

uint64_t wait_timeout_of(const struct thread *thread, const struct wait_kind *kind,
			 const struct system_call *call)
{
	uint64_t argument = call->arguments[kind->argument], pointer;

	switch (kind->form) {
	case TIMEOUT_MILLISECONDS:
		return (int)argument < 0 ? NO_TIMEOUT : (uint32_t)argument * NS_PER_MS;
	case TIMEOUT_TIMESPEC:
		return read_timespec(thread->space, argument);
	case TIMEOUT_RECEIVE:
	case TIMEOUT_SEND:
		return socket_timeout(thread, argument, wait_socket_option(kind));
	case TIMEOUT_URING:
		if ((call->arguments[3] & (URING_EXTENDED_ARGUMENT | URING_OTHER_TIMERS)) ==
			    URING_EXTENDED_ARGUMENT &&
		    address_space_read(thread->space,
				       argument + offsetof(struct uring_wait, timeout), &pointer,
				       sizeof(pointer)))
			return read_timespec(thread->space, pointer);
		return NO_TIMEOUT;
	default:
		return NO_TIMEOUT;
	}
}

/* A Unix socket has not begun to connect while it waits, and says so. */
int64_t wait_timed_out_result(const struct thread *thread, const struct system_call *call)
{
	sa_family_t family;

	if (call->number == SYS_connect &&
	    address_space_read(thread->space, call->arguments[1], &family, sizeof(family)) &&
	    family == AF_UNIX)
		return -EAGAIN;
	return wait_kind_of(call->number)->timed_out;
}

static bool has_filter(const struct thread *thread)
{
	struct status status;

	return thread->sandbox ||
	       (thread->space->stop.work & WORK_ATTACH &&
		status_read(thread->tid, &status, NULL) == 0 && status.seccomp_mode);
}

bool wait_needs_sample(const struct thread *thread)
{
	return thread->state == THREAD_RUNNING && !thread->wait.deadline &&
	       monotonic_ns() - thread->resumed_at >= JUST_RESUMED;
}

void wait_sample(struct thread *thread)
{
	if (!wait_needs_sample(thread))
		return;

	int64_t number = sleep_system_call(thread->tid);

	if (number == 0 || wait_can_restart(number) || (wait_kind_of(number) && has_filter(thread)))
		sleep_sample(thread->tid, &thread->asleep);
}
