/* sdtrace-monitor: libsdtrace starts it, and nobody else should. */
#include <dirent.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "backend/uprobe/definitions.h"
#include "ipc/handshake.h"
#include "monitor/event_loop.h"

/* An array of this size has a mapping of its own, so it grows with no copy and leaves no hole. */
#define LARGE_ARRAY (2 << 20)

static struct host_group host_group = {.fd = -1};

/* The host's descriptors would keep its pipes and files open for as long as we live. */
static void close_inherited(void)
{
	int null = open("/dev/null", O_RDWR);

	for (int fd = 0; fd < MONITOR_SOCKET_FD; fd++)
		if (null < 0 || dup2(null, fd) < 0)
			close(fd);
	if (syscall(SYS_close_range, MONITOR_HOST_FD + 1, ~0U, 0) == 0)
		return;

	DIR *open_fds = opendir("/proc/self/fd");

	for (struct dirent *entry; open_fds && (entry = readdir(open_fds));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd > MONITOR_HOST_FD && fd != dirfd(open_fds))
			close(fd);
	}
	if (open_fds)
		closedir(open_fds);
}

static void lift_limit(int resource)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resource, &limit);
	}
}

/* This is an exit handler because libdw calls exit() when its memory runs out. */
static void remove_host_group(void)
{
	definitions_remove_all(&(struct definitions){host_group.fd, host_group.number});
}

int main(void)
{
	struct stat socket;

	if (fstat(MONITOR_SOCKET_FD, &socket) < 0 ? errno == EBADF : !S_ISSOCK(socket.st_mode)) {
		fputs("sdtrace-monitor: libsdtrace runs this by itself; to trace, use sdt-trace\n",
		      stderr);
		return 2;
	}
	close_inherited();
	if (!handshake_answer(MONITOR_SOCKET_FD))
		return 1;
	(void)!chdir("/"); /* only so that the host's directory can be unmounted */
	/* Each target costs descriptors, and rings count as files. */
	lift_limit(RLIMIT_NOFILE);
	lift_limit(RLIMIT_FSIZE);
	lift_limit(RLIMIT_AS);
	mallopt(M_ARENA_MAX, 1); /* what a worker frees is then of use to the event loop */
	mallopt(M_MMAP_THRESHOLD, LARGE_ARRAY);
	mallopt(M_TRIM_THRESHOLD, 2 * LARGE_ARRAY);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	atexit(remove_host_group);
	at_quick_exit(remove_host_group);
	return monitor_run(MONITOR_SOCKET_FD, MONITOR_HOST_FD, &host_group);
}
