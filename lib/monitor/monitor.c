/* The main loop. */
#include "monitor/monitor.h"

#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "arch/counter.h"
#include "base/shortage.h"
#include "monitor/ptrace/reports.h"
#include "monitor/ptrace/stop_world.h"
#include "monitor/requests.h"
#include "monitor/ring/reader_watchdog.h"
#include "monitor/ring/rings.h"
#include "proc/status.h"

uint64_t monitor_ticks(const struct monitor *monitor)
{
	return monitor->settings.use_counter ? counter_read() : monotonic_ns();
}

void monitor_wake_at(struct monitor *monitor, uint64_t monotonic_time)
{
	if (!monitor->next_wake || monotonic_time < monitor->next_wake)
		monitor->next_wake = monotonic_time;
}

static void send_sideband(struct monitor *monitor, struct message message, const char *text)
{
	message.type = MESSAGE_SIDEBAND;
	message.sideband.ticks = monitor_ticks(monitor);
	channel_send_text(&monitor->channel, message, text, -1);
	ordering_send_now(monitor);
}

void monitor_notify(struct monitor *monitor, enum sdtrace_event_type type, pid_t pid, pid_t tid,
		    int value, const char *text)
{
	send_sideband(monitor, (struct message){.sideband = {type, pid, tid, value}}, text);
}

PRINTF_LIKE(3, 0)
static void warn_once(struct monitor *monitor, struct message message, const char *format,
		      va_list args)
{
	char text[2048];

	vsnprintf(text, sizeof(text), format, args);

	uint64_t key = hash_bytes(0, text, strlen(text));

	if (map_get(&monitor->warned, key))
		return;
	if (!map_put(&monitor->warned, key, monitor))
		monitor->channel.failure = -ENOMEM;
	message.sideband.type = SDTRACE_EVENT_WARNING;
	send_sideband(monitor, message, text);
}

void monitor_warn(struct monitor *monitor, pid_t pid, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	warn_once(monitor, (struct message){.sideband.pid = pid}, format, args);
	va_end(args);
}

void monitor_warn_of_gap(struct monitor *monitor, pid_t pid, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	warn_once(monitor, (struct message){.sideband = {.pid = pid, .is_gap = true}}, format,
		  args);
	va_end(args);
}

PRINTF_LIKE(3, 4)
static void warn_with(struct monitor *monitor, struct message message, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	warn_once(monitor, message, format, args);
	va_end(args);
}

void monitor_warn_of(struct monitor *monitor, pid_t pid, const struct error *cause,
		     const char *effect)
{
	int shortage = is_shortage(cause->code) ? cause->code : 0;

	warn_with(monitor,
		  (struct message){.sideband = {.pid = pid, .value = shortage, .is_gap = true}},
		  "%s; %s", cause->text, effect);
}

static void take_order_to_end(struct monitor *monitor, uint32_t signal)
{
	if (!monitor->stopping)
		monitor_warn(monitor, 0,
			     "tracing has ended early, because the monitor got signal %u", signal);
	monitor->orphaned = true;
}

static void read_signals(struct monitor *monitor)
{
	struct signalfd_siginfo signals[4];
	ssize_t size = read(monitor->signal_fd, signals, sizeof(signals));

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(signals[0]); i++)
		if (signals[i].ssi_signo == SIGCHLD)
			reports_expect(monitor, (pid_t)signals[i].ssi_pid);
		else
			take_order_to_end(monitor, signals[i].ssi_signo);
	monitor->may_have_reports = true;
}

static int poll_until(struct pollfd *fds, nfds_t count, uint64_t deadline)
{
	uint64_t now = deadline ? monotonic_ns() : 0, left = deadline > now ? deadline - now : 0;
	struct timespec timeout = {(time_t)(left / NS_PER_SECOND), (long)(left % NS_PER_SECOND)};

	return ppoll(fds, count, deadline ? &timeout : NULL, NULL);
}

bool monitor_await_signal(struct monitor *monitor, uint64_t deadline)
{
	if (poll_until(&(struct pollfd){monitor->signal_fd, POLLIN, 0}, 1, deadline) == 0)
		return false;
	read_signals(monitor);
	return true;
}

static void wait_for_work(struct monitor *monitor)
{
	short socket_events = POLLIN | (channel_has_output(&monitor->channel) ? POLLOUT : 0);
	bool busy = monitor->backlog.count || monitor->may_have_reports ||
		    (monitor->channel.failure && !monitor->orphaned);
	struct pollfd fds[] = {
		{monitor->signal_fd, POLLIN, 0},
		{monitor->orphaned ? -1 : monitor->channel.fd, socket_events, 0},
		{monitor->orphaned ? -1 : monitor->host_fd, POLLIN, 0},
		{monitor->departures.epoll_fd, POLLIN, 0},
	};

	/* Here and no earlier, since the turn's timers may have cleared the time to wake at. */
	if (monitor->crowd.owes_search)
		monitor_wake_at(monitor, monitor->crowd.next_search);
	if (poll_until(fds, ARRAY_SIZE(fds), busy ? 1 : monitor->next_wake) <= 0)
		return;
	if (fds[0].revents)
		read_signals(monitor);
	if (fds[1].revents & ~POLLOUT)
		channel_fill(&monitor->channel);
	if (fds[2].revents)
		requests_abandon(monitor);
	if (fds[3].revents)
		departures_collect(monitor);
}

static void turn(struct monitor *monitor)
{
	reports_handle(monitor);
	requests_serve(monitor);
	if (monitor->channel.failure || monitor->orphaned)
		requests_abandon(monitor);
	if (monitor->next_wake && monotonic_ns() >= monitor->next_wake) {
		monitor->next_wake = 0;
		stop_world_run_timers(monitor);
	}
	reader_watch(monitor);
	stop_world_settle(monitor);
	departures_report(monitor);
	requests_finish(monitor);
	channel_flush(&monitor->channel);
	ordering_note_flush(monitor);
}

static int open_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGQUIT);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void give_up(struct channel *channel, int code)
{
	channel_send_last(channel,
			  (struct message){.type = MESSAGE_FAREWELL, .reply = {code, getpid()}});
}

static void serve_to_the_end(struct monitor *monitor)
{
	do {
		wait_for_work(monitor);
		turn(monitor);
	} while (!monitor->orphaned || monitor->spaces.count);
	if (monitor->channel.failure)
		give_up(&monitor->channel, -monitor->channel.failure);
}

/* libdw calls exit() when its memory runs out, which must not leave a breakpoint in a target. */
static void on_early_exit(int status, void *context)
{
	struct monitor *monitor = *(struct monitor **)context;

	(void)status;
	if (!monitor)
		return;
	monitor->channel.failure = -ENOMEM;
	serve_to_the_end(monitor);
}

int monitor_run(int socket_fd, int host_fd, struct host_group *host_group)
{
	struct monitor monitor = {
		.pid = getpid(),
		.host_fd = host_fd,
		.signal_fd = open_signals(),
		.channel = {.fd = socket_fd},
		.registry.next_site_id = RECORD_FIRST_SITE,
		.announcer = {.registry = &monitor.registry,
			      .channel = &monitor.channel,
			      .settings = &monitor.settings},
		.host_group = host_group,
		.departures.epoll_fd = -1,
		.jumps = true,
	};
	static struct monitor *running;
	struct status own;

	if (monitor.signal_fd < 0) {
		give_up(&monitor.channel, errno);
		return 1;
	}
	if (status_read(monitor.pid, &own, NULL) == 0)
		monitor.is_filtered = own.seccomp_mode;
	rings_init(&monitor);
	running = &monitor;
	on_exit(on_early_exit, &running);
	serve_to_the_end(&monitor);
	running = NULL;

	syscall(SYS_set_robust_list, NULL, sizeof(monitor.regions));
	registry_free(&monitor.registry);
	debug_dirs_free(&monitor.debug_dirs);
	vec_free(&monitor.spaces);
	vec_free(&monitor.backlog);
	vec_free(&monitor.strays);
	vec_free(&monitor.scratch);
	map_free(&monitor.threads);
	map_free(&monitor.processes);
	departures_free(&monitor);
	map_free(&monitor.rival_tracers);
	map_free(&monitor.warned);
	map_free(&monitor.sent_files);
	channel_close(&monitor.channel);
	return 0;
}
