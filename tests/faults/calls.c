#include "calls.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define CALL(name, code)                \
	{                               \
		SYS_##name, #name, code \
	}

#define NEVER 0

/* Any other call is failed with ENOMEM, so a new one is covered without a line here. */
static const struct {
	uint64_t number;
	const char *name;
	int code;
} calls[] = {
	/* Given valid arguments and a process that lives, these need nothing that can run out. */
	CALL(brk, NEVER),
	CALL(clock_gettime, NEVER),
	CALL(exit, NEVER),
	CALL(exit_group, NEVER),
	CALL(getegid, NEVER),
	CALL(geteuid, NEVER),
	CALL(getgid, NEVER),
	CALL(getpid, NEVER),
	CALL(gettid, NEVER),
	CALL(getuid, NEVER),
	CALL(kill, NEVER),
	CALL(munmap, NEVER),
	CALL(rt_sigaction, NEVER),
	CALL(rt_sigprocmask, NEVER),
	CALL(set_robust_list, NEVER),
	CALL(timerfd_settime, NEVER),

	CALL(clock_nanosleep, EINTR),
	CALL(ppoll, EINTR),
#ifdef SYS_poll
	CALL(poll, EINTR),
#endif
	CALL(wait4, EINTR),
	CALL(waitid, EINTR),

	CALL(epoll_create1, EMFILE),
	CALL(eventfd2, EMFILE),
	CALL(fsmount, EMFILE),
	CALL(fsopen, EMFILE),
	CALL(memfd_create, EMFILE),
	CALL(openat, EMFILE),
	CALL(perf_event_open, EMFILE),
	CALL(pidfd_getfd, EMFILE),
	CALL(pidfd_open, EMFILE),
	CALL(signalfd4, EMFILE),
	CALL(socketpair, EMFILE),
	CALL(timerfd_create, EMFILE),

	CALL(clone, EAGAIN),
	CALL(clone3, EAGAIN),
	CALL(close, EIO),

	/* These are here for their names. */
	CALL(epoll_ctl, ENOMEM),
	CALL(execve, ENOMEM),
	CALL(fcntl, ENOMEM),
	CALL(getdents64, ENOMEM),
	CALL(ioctl, ENOMEM),
	CALL(mmap, ENOMEM),
	CALL(newfstatat, ENOMEM),
	CALL(pread64, ENOMEM),
	CALL(ptrace, ENOMEM),
	CALL(pwrite64, ENOMEM),
	CALL(read, ENOMEM),
	CALL(recvfrom, ENOMEM),
	CALL(recvmsg, ENOMEM),
	CALL(sendmsg, ENOMEM),
	CALL(sendto, ENOMEM),
	CALL(write, ENOMEM),
};

/* The other requests only fail for a tracee that has died. */
static bool ptrace_can_fail(uint64_t request)
{
	return request == PTRACE_SEIZE || request == PTRACE_SECCOMP_GET_FILTER;
}

struct call call_describe(uint64_t number, const uint64_t arguments[6])
{
	struct call call = {.code = ENOMEM, .works = number == SYS_close};

	snprintf(call.name, sizeof(call.name), "syscall_%d", (int)number);
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		if (calls[i].number == number) {
			snprintf(call.name, sizeof(call.name), "%s", calls[i].name);
			call.code = calls[i].code;
		}
	}
	if ((number == SYS_ptrace && !ptrace_can_fail(arguments[0])) ||
	    (number == SYS_wait4 && arguments[2] & WNOHANG) ||
	    (number == SYS_waitid && arguments[3] & WNOHANG))
		call.code = NEVER;
	if (number == SYS_fcntl && arguments[1] == F_DUPFD_CLOEXEC)
		call.code = EMFILE;
	return call;
}
