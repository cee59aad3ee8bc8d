/* Processes by descriptor, so that a pid that has been reused is never taken for ours. */
#pragma once

#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/util.h"

#define WAIT_FOR_PIDFD 3

static inline int pidfd_for(pid_t pid)
{
	return (int)syscall(SYS_pidfd_open, pid, 0);
}

static inline void pidfd_kill(int fd)
{
	syscall(SYS_pidfd_send_signal, fd, SIGKILL, NULL, 0);
}

/* Whether the process has ended in time. */
static inline bool pidfd_wait(int fd, int timeout_ms)
{
	struct pollfd process = {fd, POLLIN, 0};
	uint64_t deadline = monotonic_ns() + (uint64_t)timeout_ms * NS_PER_MS;
	int ready = 0;

	while (fd >= 0 && (ready = poll(&process, 1, timeout_ms)) < 0 && monotonic_ns() < deadline)
		continue;
	return ready > 0;
}

/* Reaps the process. Does nothing if it still runs, or the host has reaped it already. */
static inline void pidfd_reap(int fd)
{
	siginfo_t info;

	syscall(SYS_waitid, WAIT_FOR_PIDFD, fd, &info, WEXITED | WNOHANG, NULL);
}
