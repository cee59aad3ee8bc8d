#include "monitor/event_loop.h"

#include <poll.h>

#include "monitor/collect.h"
#include "monitor/patch/file_analysis.h"
#include "monitor/process/departures.h"
#include "monitor/requests.h"
#include "monitor/ring/reader_watchdog.h"
#include "monitor/timers.h"
#include "monitor/work.h"
#include "proc/status.h"

#define CONGESTED_RETRY_MS 2

/* The monitor, and the state of the modules that only this loop calls. */
struct event_loop {
	struct monitor monitor;
	struct collector collector;
	struct requests requests;
};

static void wait_for_work(struct event_loop *loop)
{
	struct monitor *monitor = &loop->monitor;
	struct channel *channel = &monitor->host.channel;
	const struct reports *reports = &monitor->reports;
	bool is_exiting = monitor->state == MONITOR_EXITING;
	bool busy = reports->backlog.count || reports->may_have_more ||
		    (!is_exiting && (monitor_has_failed(monitor) || reports->ending_signal));
	struct pollfd fds[] = {
		{reports->signal_fd, POLLIN, 0},
		{is_exiting ? -1 : channel->fd,
		 POLLIN | (channel_has_output(channel) && !channel->is_congested ? POLLOUT : 0), 0},
		{is_exiting ? -1 : monitor->host.pidfd, POLLIN, 0},
		{departures_fd(monitor), POLLIN, 0},
		{monitor->workers.busy_count ? monitor->workers.done_fd : -1, POLLIN, 0},
	};

	/* This cannot come earlier, since the turn's timers clear the time to wake at. */
	if (loop->collector.owes_search)
		monitor_wake_at(monitor, loop->collector.next_search);
	if (channel->is_congested && channel_has_output(channel))
		monitor_wake_at(monitor, monotonic_ns() + NS_PER_MS * CONGESTED_RETRY_MS);

	uint64_t deadline = busy ? 1 : monitor->next_wake;

	if (!turnover_poll(&monitor->reports.turnover, fds, ARRAY_SIZE(fds), deadline) &&
	    poll_until(fds, ARRAY_SIZE(fds), deadline) <= 0)
		return;
	if (fds[0].revents)
		reports_read_signals(&monitor->reports);
	if (fds[1].revents & ~POLLOUT)
		channel_fill(channel);
	if (fds[2].revents)
		requests_abandon(monitor);
	if (fds[3].revents)
		departures_collect(monitor);
	if (fds[4].revents)
		file_analysis_collect(monitor);
	if (workers_have_failed(&monitor->workers))
		monitor_out_of_memory(monitor);
}

static void heed_ending_signal(struct monitor *monitor)
{
	if (!monitor->reports.ending_signal)
		return;
	if (!monitor_is_stopping(monitor))
		host_warn(&monitor->host, 0,
			  "tracing has ended early, because the monitor got signal %d",
			  monitor->reports.ending_signal);
	requests_abandon(monitor);
}

/* After a failure the host hears only the farewell, so it cannot take the end for a normal one. */
static void silence_after_failure(struct monitor *monitor)
{
	if (monitor_has_failed(monitor) && !monitor->host.channel.failure)
		monitor->host.channel.failure =
			monitor->failure.code ? -monitor->failure.code : -ENOMEM;
}

static void turn(struct event_loop *loop)
{
	struct monitor *monitor = &loop->monitor;

	collect_and_handle(&loop->collector, monitor);
	heed_ending_signal(monitor);
	requests_serve(&loop->requests, monitor);
	if (monitor_has_failed(monitor))
		requests_abandon(monitor);
	if (monitor->next_wake && monotonic_ns() >= monitor->next_wake) {
		monitor->next_wake = 0;
		timers_run(monitor);
	}
	reader_watchdog_run(&loop->requests.watchdog, monitor);
	work_run(monitor);
	silence_after_failure(monitor);
	departures_report(monitor);
	requests_finish(&loop->requests, monitor);
	host_flush(&monitor->host);
}

static void say_farewell(struct monitor *monitor, int code)
{
	struct message farewell = {.type = MESSAGE_FAREWELL, .reply = {code, monitor->pid}};

	if (monitor->failure.code || code != EPIPE)
		debug_log(&monitor->log, "gives up: %s",
			  monitor->failure.code ? monitor->failure.text : strerror(code));
	else
		debug_log(&monitor->log, "the host has closed its socket");
	channel_send_last(&monitor->host.channel, farewell, monitor->failure.text);
}

static void serve_to_the_end(struct event_loop *loop)
{
	struct monitor *monitor = &loop->monitor;

	do {
		wait_for_work(loop);
		turn(loop);
	} while (monitor->state != MONITOR_EXITING || monitor->tracees.spaces.count);
	if (monitor->host.channel.failure)
		say_farewell(monitor, -monitor->host.channel.failure);
}

/* libdw calls exit() when its memory runs out, which must not leave a breakpoint in a target. */
static void on_early_exit(int status, void *context)
{
	struct event_loop *loop = *(struct event_loop **)context;

	(void)status;
	if (!loop)
		return;
	if (gettid() != loop->monitor.pid) {
		workers_hold_exit(&loop->monitor.workers);
		return;
	}
	monitor_out_of_memory(&loop->monitor);
	serve_to_the_end(loop);
}

static void free_monitor(struct monitor *monitor)
{
	liveness_end(&monitor->liveness);
	if (!monitor->workers.busy_count) {
		registry_free(&monitor->registry);
		debug_dirs_free(&monitor->debug_dirs);
	}
	vec_free(&monitor->tracees.spaces);
	map_free(&monitor->tracees.threads);
	map_free(&monitor->tracees.processes);
	vec_free(&monitor->regions.all);
	vec_free(&monitor->scratch);
	departures_free(monitor);
	reports_close(&monitor->reports);
	host_link_close(&monitor->host);
	close_fd(&monitor->log.fd);
	workers_close(&monitor->workers);
}

int monitor_run(int socket_fd, int host_fd, struct host_group *host_group)
{
	static struct event_loop *running;
	struct event_loop loop = {0};
	struct monitor *monitor = &loop.monitor;
	struct status own;

	*monitor = (struct monitor){
		.pid = getpid(),
		.log.fd = -1,
		.mode.jumps = true,
		.host = {.channel.fd = socket_fd,
			 .pidfd = host_fd,
			 .group = host_group,
			 .settings = &monitor->settings,
			 .regions = &monitor->regions},
		.registry.next_site_id = RECORD_FIRST_SITE,
		.announcer = {.registry = &monitor->registry,
			      .channel = &monitor->host.channel,
			      .settings = &monitor->settings},
	};

	workers_init(&monitor->workers);

	int result = reports_open(&monitor->reports);

	if (result < 0) {
		say_farewell(monitor, -result);
		return 1;
	}
	if (status_read(monitor->pid, &own, NULL) == 0)
		monitor->is_filtered = own.seccomp_mode;
	liveness_begin(&monitor->liveness);
	running = &loop;
	on_exit(on_early_exit, &running);
	serve_to_the_end(&loop);
	running = NULL;
	free_monitor(monitor);
	return 0;
}
