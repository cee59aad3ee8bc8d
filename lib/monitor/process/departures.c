#include "monitor/process/departures.h"

#include <sys/epoll.h>

#include "monitor/process/process.h"
#include "proc/exit_status.h"
#include "proc/pidfd.h"
#include "proc/status.h"

#define NO_STATUS (-1)

/* A privileged zombie hides its status from us. The pidfd has it once the parent has reaped it. */
#define REAPING_PATIENCE NS_PER_SECOND
#define SHORTEST_PAUSE NS_PER_MS
#define LONGEST_PAUSE (100 * NS_PER_MS)

struct departure {
	pid_t pid;
	int fd;		    /* its pidfd; -1 once it is done with */
	uint64_t ended_at;  /* 0 while it runs */
	uint64_t next_look; /* when to ask for its status again */
};

struct departures {
	VEC(struct departure) all;
	int epoll_fd;
};

static void close_ended(struct monitor *monitor)
{
	vec_keep(departure, &monitor->departures->all, departure->fd >= 0);
}

static int watch(struct monitor *monitor, pid_t pid)
{
	if (!monitor->departures) {
		monitor->departures = malloc(sizeof(*monitor->departures));
		if (!monitor->departures)
			return -ENOMEM;
		*monitor->departures = (struct departures){.epoll_fd = -1};
	}

	struct departures *departures = monitor->departures;

	if (departures->epoll_fd < 0)
		departures->epoll_fd = epoll_create1(EPOLL_CLOEXEC);

	AUTO_CLOSE int fd = departures->epoll_fd < 0 ? -1 : pidfd_for(pid);
	struct epoll_event event = {EPOLLIN | EPOLLONESHOT, {.fd = fd}};

	if (fd < 0 || epoll_ctl(departures->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
		return negative_errno(errno);
	if (!vec_push(&departures->all, (struct departure){.pid = pid, .fd = fd}))
		return -ENOMEM;
	return take_fd(&fd);
}

void departures_add(struct monitor *monitor, pid_t pid)
{
	struct error err;

	/* A kernel backend sees its processes end by itself. */
	if (monitor->mode.assisting || monitor_is_stopping(monitor))
		return;
	departures_remove(monitor, pid);

	int result = watch(monitor, pid);

	if (result >= 0)
		return;
	error_set_system(&err, -result, "cannot watch process %d", pid);
	host_warn_of(&monitor->host, pid, &err, "its end is not reported");
}

void departures_remove(struct monitor *monitor, pid_t pid)
{
	if (!monitor->departures)
		return;
	vec_each(departure, &monitor->departures->all)
		if (departure->pid == pid)
			close_fd(&departure->fd);
	close_ended(monitor);
}

bool departures_are_pending(const struct monitor *monitor)
{
	return monitor->departures && monitor->departures->all.count;
}

int departures_fd(const struct monitor *monitor)
{
	return monitor->departures ? monitor->departures->epoll_fd : -1;
}

void departures_collect(struct monitor *monitor)
{
	struct epoll_event event;

	while (epoll_wait(monitor->departures->epoll_fd, &event, 1, 0) == 1)
		vec_each(departure, &monitor->departures->all)
			if (departure->fd == event.data.fd)
				departure->ended_at = monotonic_ns();
}

/*
 * Whether it is worth waiting for the zombie's parent. The host only reaps a command at its exit
 * event, so it is not. A parent that we trace may take its time, since the trace goes on meanwhile.
 */
static bool will_be_reaped(const struct monitor *monitor, const struct departure *departure)
{
	struct status status;

	if (monitor_is_stopping(monitor) || status_read(departure->pid, &status, NULL) < 0 ||
	    (status.state != 'Z' && status.state != 'X') || status.parent == monitor->host.pid)
		return false;
	return process_find(monitor, status.parent) ||
	       monotonic_ns() < departure->ended_at + REAPING_PATIENCE;
}

static void report(struct monitor *monitor, struct departure *departure)
{
	uint64_t now = monotonic_ns();

	if (now < departure->next_look && !monitor_is_stopping(monitor))
		return;

	bool may_wait = will_be_reaped(monitor, departure);
	int status = NO_STATUS;

	process_has_ended(departure->pid, departure->fd, &status);
	if (status == NO_STATUS && may_wait) {
		departure->next_look =
			now + MIN(SHORTEST_PAUSE + now - departure->ended_at, LONGEST_PAUSE);
		return;
	}
	host_notify(&monitor->host, SDTRACE_EVENT_EXIT, departure->pid, departure->pid, status,
		    NULL);
	close_fd(&departure->fd);
}

void departures_report(struct monitor *monitor)
{
	if (!monitor->departures)
		return;
	vec_each(departure, &monitor->departures->all) {
		/* A process that has died before we could let go is reported like any other. */
		if (departure->ended_at && !process_find(monitor, departure->pid))
			report(monitor, departure);
		if (monitor_is_stopping(monitor))
			close_fd(&departure->fd);
		else if (departure->fd >= 0 && departure->next_look)
			monitor_wake_at(monitor, departure->next_look);
	}
	close_ended(monitor);
}

void departures_free(struct monitor *monitor)
{
	if (!monitor->departures)
		return;
	vec_each(departure, &monitor->departures->all)
		close_fd(&departure->fd);
	vec_free(&monitor->departures->all);
	close_fd(&monitor->departures->epoll_fd);
	free(take_pointer(monitor->departures));
}
