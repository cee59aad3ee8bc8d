/* The one table of operations behind which every backend stands. */
#pragma once

#include "backend/monitor_client/client.h"
#include "proc/status.h"
#include "proc/threads.h"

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
	bool paused;
	bool jumps;
	bool is_stopped;
	VEC(struct target) targets; /* to attach at the start */
	struct pids commands;	    /* that the monitor holds */
	bool all_processes;
	bool names_await_libraries; /* the start has to call name_check_finish() */
	struct session_state state;
	struct client client; /* a launch starts the monitor, whichever backend follows */
	int epoll_fd; /* a backend adds each descriptor that means there is something to poll */
	const struct backend *backend;
	struct kernel *kernel; /* a kernel backend's own */

	/* From the tracer, for a backend that is given nanoseconds while records carry ticks. */
	struct tick_scale (*read_scale)(struct session *session);
};

struct backend {
	enum sdtrace_backend kind;

	/* Tries whether it works here, with no target. The error says what would make it. */
	int (*check)(struct session *session, struct error *err);

	/* Arms the session state's probes in the targets, and releases the commands that are held.
	 */
	int (*start)(struct session *session, struct error *err);

	/* After the start. */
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

	/* Frees what it keeps in the host, and changes nothing else. May be NULL. */
	void (*release)(struct session *session);
};

/* NULL for `auto`. */
const struct backend *backend_of(enum sdtrace_backend kind);

/* Sets the session's backend, and starts it. */
int backend_start(struct session *session, struct error *err);

/* The same with one backend for all targets. `reason` says why `auto` took it, or is NULL. */
int backend_start_one(struct session *session, const struct backend *backend, const char *reason,
		      struct error *err);

/* These add a target after the start. The command is the one that the monitor holds. */
int backend_attach(struct session *session, const struct target *target, struct error *err);
int backend_release_command(struct session *session, struct error *err);

/* Starts the monitor, unless it runs already. */
int session_need_monitor(struct session *session, struct error *err);

/* For the host, and for a monitor that runs now or later. */
int session_add_debug_dir(struct session *session, const char *path, struct error *err);
