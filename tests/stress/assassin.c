/*
 * A library to preload into a host or a monitor. It counts the calls by which they act on a target,
 * and sends SIGKILL just before one of them.
 *
 * ASSASSIN is "KIND STEP VICTIM LOG". KIND is `any`, or `writes` for those that change the target's
 * memory. VICTIM is a pid, 0 for this process, or -1 for this monitor and its host together. LOG
 * gets a byte for each call: k for that one.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MONITOR_HOST_FD 4

#define EXPORTED __attribute__((visibility("default")))

EXPORTED long ptrace(int request, ...);
EXPORTED int ioctl(int fd, unsigned long request, ...);

static bool only_writes;
static long countdown;
static pid_t victim;
static int log_fd = -1;

/* The monitor closes descriptors that it does not know, so the log is opened at the first call. */
static void begin(void)
{
	char *orders = getenv("ASSASSIN");

	if (!orders)
		abort();
	only_writes = orders[0] == 'w';
	countdown = strtol(strchr(orders, ' '), &orders, 10);
	victim = (pid_t)strtol(orders, &orders, 10);
	log_fd = open(orders + 1, O_WRONLY | O_APPEND | O_CLOEXEC);
}

static void step(bool is_write)
{
	if (log_fd < 0)
		begin();
	if (only_writes && !is_write)
		return;
	syscall(SYS_write, log_fd, --countdown == 0 ? "k" : ".", 1);
	if (countdown == 0 && victim < 0)
		syscall(SYS_pidfd_send_signal, MONITOR_HOST_FD, SIGKILL, NULL, 0);
	if (countdown == 0)
		kill(victim > 0 ? victim : getpid(), SIGKILL);
}

long ptrace(int request, ...)
{
	long (*real)(int, ...) = (long (*)(int, ...))dlsym(RTLD_NEXT, "ptrace");
	va_list rest;

	va_start(rest, request);

	pid_t tid = va_arg(rest, pid_t);
	void *address = va_arg(rest, void *), *data = va_arg(rest, void *);

	va_end(rest);
	step(false);
	return real(request, tid, address, data);
}

EXPORTED ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
	step(true);
	return syscall(SYS_pwrite64, fd, buf, n, offset);
}

/* The kernel backends define, enable and disable uprobes with these two. */
EXPORTED ssize_t write(int fd, const void *buf, size_t n)
{
	step(true);
	return syscall(SYS_write, fd, buf, n);
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list rest;

	va_start(rest, request);

	void *argument = va_arg(rest, void *);

	va_end(rest);
	step(true);
	return (int)syscall(SYS_ioctl, fd, request, argument);
}
