/* The process that does all the ptrace work for one tracer. */
#pragma once

#include <linux/futex.h>

#include "monitor/announcer.h"
#include "monitor/process/departures.h"
#include "monitor/ring/ordering.h"

/* What waitpid() said. */
struct report {
	pid_t tid;
	int status;
};

/* The request that has no reply yet. */
struct open_request {
	bool open;
	enum message_type type;
	uint64_t patience_ends; /* a start stops waiting for slow loaders then */
	bool has_progressed; /* a loader has mapped a file in this turn, which renews the patience
			      */
	struct error error;
};

/* The latest command. */
struct launch {
	pid_t pid; /* 0 once there is a result */
	struct error result;
};

/* The host's side of the rings, as reader.c follows it. */
struct reader {
	pid_t tid;
	uint64_t progress;
	uint64_t active_at;
	uint64_t next_look;
};

/* How reports.c finds the reports of very many threads. */
struct crowd {
	pid_t recent[8]; /* the threads that have lately sent us SIGCHLD */
	size_t next;	 /* in `recent` */
	uint64_t next_search;
	bool owes_search;
};

/* The host's group of events in tracefs, which would outlive a host that is killed. */
struct host_group {
	int fd; /* uprobe_events, or -1 if the host has no group */
	uint64_t number;
};

struct monitor {
	pid_t pid;
	pid_t host;
	int host_fd;
	int signal_fd;
	struct channel channel;
	struct settings settings;
	struct registry registry;
	struct announcer announcer;
	struct debug_dirs debug_dirs;
	struct open_request request;
	struct launch launch;
	struct host_group *host_group;
	struct reader reader;
	struct ordering ordering;

	bool started;
	bool assisting; /* a kernel backend; each command is held until it has been armed */
	bool stopping;
	bool orphaned; /* the host is gone or done: exit once the targets are restored */
	bool jump_backend;
	bool jumps;
	bool paused;
	bool had_targets; /* as the host knows it */
	bool has_removed; /* probes that are not freed yet */

	VEC(struct address_space *) spaces;
	struct map threads;   /* by tid */
	struct map processes; /* by pid */
	size_t holding_count; /* spaces that are being stopped */
	uint64_t next_wake;   /* the earliest timer of any thread or space, or 0 */

	bool may_have_reports;
	uint64_t last_exit; /* when a thread last began to end */
	struct crowd crowd;
	VEC(struct report) backlog; /* taken, and not handled yet */
	VEC(struct report) strays;  /* from children whose parents have not reported them yet */

	struct robust_list_head regions; /* whose `alive` words the kernel clears if we die */
	size_t region_count;
	uint64_t next_region_id;
	struct departures departures;
	struct map rival_tracers; /* by tid: threads in a ptrace() that is after a tracee of ours */
	struct map warned;
	struct map sent_files; /* by key: those that the host has for unwinding */
	struct bytes scratch;
	bool is_filtered; /* by seccomp, so it cannot read the filters of others */
};

/*
 * Serves the host until it is done or gone, and all targets are restored. Returns an exit status.
 * If the host hands over its group, that is stored in `host_group`, for the caller to remove.
 */
int monitor_run(int socket_fd, int host_fd, struct host_group *host_group);

/* The time, in the unit of records. */
uint64_t monitor_ticks(const struct monitor *monitor);

void monitor_wake_at(struct monitor *monitor, uint64_t monotonic_time);

void monitor_notify(struct monitor *monitor, enum sdtrace_event_type type, pid_t pid, pid_t tid,
		    int value, const char *text);

/* Each text is sent once, for the first process that it applies to. */
void monitor_warn(struct monitor *monitor, pid_t pid, const char *format, ...) PRINTF_LIKE(3, 4);

/* The same, where hits go unseen: the count of lost ones is then only a bound. */
void monitor_warn_of_gap(struct monitor *monitor, pid_t pid, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* The same for a failure and the hits that it costs. A shortage also fails a start. */
void monitor_warn_of(struct monitor *monitor, pid_t pid, const struct error *cause,
		     const char *effect);

/* Sleeps until a thread may have reported. False at the deadline. */
bool monitor_await_signal(struct monitor *monitor, uint64_t deadline);
