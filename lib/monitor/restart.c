#include "monitor/restart.h"

#include <sys/socket.h>
#include <sys/syscall.h>

#include "monitor/position.h"
#include "process/status.h"

#define EPOLL_PWAIT2 441 /* on every architecture; older headers lack it */
#define URING_EXTENDED_ARGUMENT (1U << 3)
#define URING_OTHER_TIMERS (3U << 5)
#define NO_TIMEOUT UINT64_MAX
#define HANDLER_PATIENCE 1024

enum timeout_form {
	TIMEOUT_NONE,
	TIMEOUT_MILLISECONDS,
	TIMEOUT_TIMESPEC,
	TIMEOUT_RECEIVE, /* an option of the socket */
	TIMEOUT_SEND,
	TIMEOUT_URING,
};

/* Each has done nothing when it fails with EINTR, or as connect does, goes on when repeated. */
static const struct restartable {
	int64_t number;
	enum timeout_form form;
	uint8_t argument;
	int timed_out; /* its result when the timeout ends */
} restartable[] = {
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

/* Not those that send, which seldom wait: a hook would only slow them. */
bool restart_next_wait(size_t *position, int64_t *number)
{
	while (*position < ARRAY_SIZE(restartable)) {
		const struct restartable *kind = &restartable[(*position)++];

		*number = kind->number;
		if (kind->form != TIMEOUT_NONE &&
		    (kind->form != TIMEOUT_SEND || kind->number == SYS_connect))
			return true;
	}
	return false;
}

static uint64_t nanoseconds(int64_t seconds, int64_t rest)
{
	return seconds < 0 || seconds > INT32_MAX
		       ? NO_TIMEOUT
		       : (uint64_t)seconds * NS_PER_SECOND + (uint64_t)rest;
}

static uint64_t read_timespec(const struct space *space, uint64_t address)
{
	struct timespec time;

	if (!address || !space_read(space, address, &time, sizeof(time)))
		return NO_TIMEOUT;
	return nanoseconds(time.tv_sec, time.tv_nsec);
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

static uint64_t timeout_of(const struct thread *thread, const struct restartable *kind,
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
		return socket_timeout(thread, argument,
				      kind->form == TIMEOUT_SEND ? SO_SNDTIMEO : SO_RCVTIMEO);
	case TIMEOUT_URING:
		if ((call->arguments[3] & (URING_EXTENDED_ARGUMENT | URING_OTHER_TIMERS)) ==
			    URING_EXTENDED_ARGUMENT &&
		    space_read(thread->space, argument + 16, &pointer, sizeof(pointer)))
			return read_timespec(thread->space, pointer);
		return NO_TIMEOUT;
	default:
		return NO_TIMEOUT;
	}
}

/* A Unix socket has not begun to connect while it waits, and says so. */
static int timed_out_result(const struct thread *thread, const struct restartable *kind,
			    const struct system_call *call)
{
	sa_family_t family;

	if (call->number == SYS_connect &&
	    space_read(thread->space, call->arguments[1], &family, sizeof(family)) &&
	    family == AF_UNIX)
		return -EAGAIN;
	return kind->timed_out;
}

static void note_call(struct thread *thread, struct last_call call)
{
	call.sp = registers_sp(&thread->registers);
	thread->last_call = call;
}

static bool is_last_call(const struct thread *thread)
{
	return thread->last_call.state != CALL_UNKNOWN &&
	       thread->last_call.sp == registers_sp(&thread->registers);
}

/* Whether the thread is at a call that the kernel has forgotten. If it is past it, it knows again.
 */
static bool recall(struct thread *thread)
{
	struct memory memory = space_memory(thread->space);
	bool is_before = thread_next_call(thread) >= 0;

	if (is_before && is_last_call(thread) && thread->last_call.state == CALL_STEPPED_BACK) {
		registers_cancel_restart(thread_edit_registers(thread));
		thread->last_call.state = CALL_UNKNOWN;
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

void restart_keep_result(struct thread *thread)
{
	struct memory memory = space_memory(thread->space);
	struct registers copy = thread->registers;

	if (!is_last_call(thread) && registers_recall(thread->tid, &copy, &memory))
		note_call(thread, (struct last_call){.state = CALL_ANSWERED, .patience = 1});
}

void restart_on_system_call(struct thread *thread, const struct system_call *call)
{
	struct last_call *last = &thread->last_call;

	/* The return from a handler is the one call that has no number at its end. */
	if (is_last_call(thread) && call->number < 0)
		last->patience = 1;
	else if (last->state != CALL_UNKNOWN && (is_last_call(thread) || --last->patience == 0))
		last->state = CALL_UNKNOWN;
}

/*
 * A restart begins the timeout again, and nobody can say how much of it had passed. So the first
 * interruption sets a deadline, and later ones keep to it.
 */
void restart_after_interruption(struct thread *thread, int signal)
{
	const struct restartable *kind = NULL;
	struct system_call call;

	if (!thread_registers(thread))
		return;

	bool was_forgotten = recall(thread);

	position_leave_transfer(thread);
	if (was_forgotten && is_caught(thread, signal)) {
		note_call(thread,
			  (struct last_call){.state = CALL_ANSWERED, .patience = HANDLER_PATIENCE});
		return;
	}
	registers_system_call(&thread->registers, &call);
	for (size_t i = 0; call.result == -EINTR && i < ARRAY_SIZE(restartable); i++)
		if (restartable[i].number == call.number)
			kind = &restartable[i];
	if (!kind)
		return;

	uint64_t now = monotonic_ns();

	if (!thread->wait.deadline) {
		uint64_t timeout = timeout_of(thread, kind, &call);

		thread->wait =
			(struct timed_wait){call.number, timeout == NO_TIMEOUT ? 0 : now + timeout};
	} else if (now >= thread->wait.deadline) {
		registers_set_result(thread_edit_registers(thread),
				     timed_out_result(thread, kind, &call));
		thread->wait.deadline = 0;
		return;
	} else {
		thread->wake_at = thread->wait.deadline;
		monitor_wake_at(thread->space->monitor, thread->wake_at);
	}
	registers_request_restart(thread_edit_registers(thread));
	if (was_forgotten)
		note_call(thread, (struct last_call){.state = CALL_STEPPED_BACK, .patience = 1});
}

void restart_on_system_call_exit(struct thread *thread, const struct system_call *call)
{
	/* The kernel takes our restart for a second attempt, whose timeout has another errno. */
	if (call->number == SYS_connect && thread->wait.number == SYS_connect &&
	    call->result == -EALREADY)
		registers_set_result(thread_edit_registers(thread), -EINPROGRESS);
	if (call->number != thread->wait.number || call->result != -EINTR)
		thread->wait.deadline = thread->wake_at = 0;
	else
		thread_interrupt(
			thread); /* this stop has cancelled ours, if that is what woke it */
}
