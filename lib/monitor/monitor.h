/*
 * The monitor is the process that does all the ptrace work for one tracer. This is its state, in
 * parts that each belong to the module whose header defines them. event_loop.h drives it.
 */
#pragma once

#include "base/check.h"
#include "base/state_table.h"
#include "monitor/announcer.h"
#include "monitor/open_request.h"
#include "monitor/ptrace/reports.h"
#include "monitor/ring/liveness.h"
#include "monitor/workers.h"

enum monitor_state {
	MONITOR_SETUP,	  /* the host adds probes and targets; a command waits at its exec */
	MONITOR_TRACING,  /* the host has started */
	MONITOR_STOPPING, /* every target is being restored, or has been */
	MONITOR_EXITING,  /* the host is gone or done: exit once the targets are restored */
};

/* How sites are armed. requests.c changes this, as the host asks. */
struct mode {
	bool jump_backend; /* if not, every site is a breakpoint */
	bool jumps;	   /* on that backend, the host has not switched jumps off */
	bool paused;
	bool assisting; /* a kernel backend traces; each command waits until that has armed it */
};

/* All that is traced. process/tracees.h adds and removes these. */
struct tracees {
	VEC(struct address_space *) spaces;
	struct map threads;    /* by tid */
	struct map processes;  /* by pid */
	size_t stopping_count; /* address spaces whose state is not SPACE_RUNNING */
	bool has_put_off_work; /* some address space may have stop.is_put_off set */
};

struct monitor {
	pid_t pid;
	bool is_filtered; /* by seccomp, so it cannot read the filters of others */
	enum monitor_state state;
	struct error failure; /* of a CHECK; the event loop then restores the targets and ends */
	struct debug_log log;
	uint64_t next_wake; /* the earliest timer of any thread or address space, or 0 */
	struct bytes scratch;

	struct settings settings;
	struct mode mode;
	struct host_link host;
	struct open_request request;
	struct launch launch;
	struct registry registry;
	struct announcer announcer;
	struct debug_dirs debug_dirs;
	struct tracees tracees;
	struct workers workers;
	struct reports reports;
	struct regions regions;
	struct liveness liveness;
	struct departures *departures; /* NULL until a process is let go before its end */
};

void monitor_set_state(struct monitor *monitor, enum monitor_state state);

static inline bool monitor_is_stopping(const struct monitor *monitor)
{
	return monitor->state >= MONITOR_STOPPING;
}

/* Whether a command may go on from its exec, without waiting for the host. */
static inline bool monitor_runs_commands(const struct monitor *monitor)
{
	return monitor->state == MONITOR_TRACING && !monitor->mode.assisting;
}

/* Makes the event loop take a turn at this CLOCK_MONOTONIC time, or sooner. */
void monitor_wake_at(struct monitor *monitor, uint64_t monotonic_time);

/* Says that our account of the targets is no longer whole, so that tracing has to end. */
void monitor_out_of_memory(struct monitor *monitor);

/* Whether tracing has to end: memory has run out, a CHECK has failed, or the link has broken. */
bool monitor_has_failed(const struct monitor *monitor);
