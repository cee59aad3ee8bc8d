/* The session that every backend works on, and the table of operations that it implements. */
#pragma once

#include "backend/monitor_client/client.h"
#include "proc/status.h"
#include "proc/threads.h"
#include "resolve/object_cache.h"

struct target {
	pid_t pid;
	bool descendants;
};

/* One moment by both clocks, and how many ticks a nanosecond has, times 2 to the 32. */
struct tick_scale {
	uint64_t ns;
	uint64_t ticks;
	uint64_t ticks_per_ns;
};

/* What the tracer and its backend share. The backend delivers to the session state. */
struct session {
	struct settings settings;
	enum sdtrace_backend choice;
	char *monitor_path;
	struct debug_dirs debug_dirs;
	struct cancel cancel; /* of the start */
	struct object_cache searched_files;
	bool paused;
	bool jumps;
	bool is_stopped;
	VEC(struct target) targets; /* to attach at the start */
	struct pids commands;	    /* launched, and waiting for their release */
	bool all_processes;
	bool names_await_libraries; /* the start has to call name_check_finish() */
	struct session_state state;
	struct client client; /* a launch starts the monitor, whichever backend follows */
	int epoll_fd; /* a backend adds each descriptor that means there is something to poll */
	const struct backend *backend;
	struct kernel *kernel; /* the state of a kernel backend, or NULL */

	/* The tracer provides this, for a backend that must turn nanoseconds into ticks. */
	struct tick_scale (*read_scale)(struct session *session);
};

struct backend {
	enum sdtrace_backend kind;

	/*
	 * Tries whether the backend works here, with no target. The error says what would make it
	 * work.
	 */
	int (*check)(struct session *session, struct error *err);

	/* Arms the session's probes in the targets, and releases the waiting commands. */
	int (*start)(struct session *session, struct error *err);

	/* The next seven operations are called only after the start. */
	int (*attach)(struct session *session, const struct target *target, struct error *err);
	int (*release_commands)(struct session *session, struct error *err);
	int (*add_probe)(struct session *session, struct sdtrace_probe *probe, struct error *err);
	int (*update_probe)(struct session *session, const struct sdtrace_probe *probe,
			    struct error *err);
	int (*check_probe)(struct session *session, const struct sdtrace_probe *probe,
			   struct error *err);
	int (*update_mode)(struct session *session, struct error *err);
	int (*stop)(struct session *session, struct error *err);

	/* Delivers what has arrived; with `thoroughly`, waits for all that is on its way. */
	void (*poll)(struct session *session, bool thoroughly);

	/* Frees what the backend keeps in the host, and changes nothing else. May be NULL. */
	void (*release)(struct session *session);
};

/* Starts one backend for all targets. `reason` says why `auto` took it, or is NULL. */
int backend_start_one(struct session *session, const struct backend *backend, const char *reason,
		      struct error *err);

/*
 * Lists the waiting commands as targets. That comes before they run, since the monitor may then
 * report that one cannot have jumps.
 */
void session_list_commands(struct session *session);

/* Starts the monitor, unless it runs already. */
int session_need_monitor(struct session *session, struct error *err);

/* Adds a folder of debug files for the host, and for a monitor that runs now or later. */
int session_add_debug_dir(struct session *session, const char *path, struct error *err);
