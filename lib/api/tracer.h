/* The handle behind the tracing API. */
#pragma once

#include "aggregate/tables.h"
#include "backend/monitor_client/launch.h"

enum phase {
	PHASE_NEW = 1 << 0,
	PHASE_RUNNING = 1 << 1,
	PHASE_STOPPED = 1 << 2,
};

struct sdtrace {
	struct merge merge;
	bool has_event_waiting; /* `merge` has one, which follows the changes of nesting */
	struct sdtrace_stats stats;
	uint32_t flags; /* enum sdtrace_flag, as the host gave them */
	struct tables tables;
	int woken; /* set by sdtrace_wake(), from any thread */
	enum phase phase;
	pid_t owner; /* the process that made it, which a forked child is not */
	struct session session;
	struct children children; /* the commands that are not reaped yet */
	pid_t last_child;

	int wake_fd;
	int timer_fd; /* trampolines wake nobody, so the rings are polled */
	uint64_t last_activity;
	uint64_t eager_until;

	struct error error;
};

/* A witness lies in libc or in a runtime, and must not trap in every process on the machine. */
static inline bool tracer_declines(const struct sdtrace *tracer, const struct sdtrace_probe *probe)
{
	return probe->witness &&
	       (tracer->session.all_processes || tracer->session.choice == SDTRACE_BACKEND_PERF);
}

/* Fails unless the call is made in the owning process, in one of these phases. */
int tracer_check(struct sdtrace *tracer, unsigned int phases, const char *call);

/* Copies an options struct of any version. -EINVAL if it sets a member that this version lacks. */
int options_copy(void *to, size_t size, const void *from, struct error *err);

/* Reaps a command whose exit has been reported. Returns its wait status, or SIDEBAND_NO_STATUS. */
int tracer_reap(struct sdtrace *tracer, pid_t pid);

/* Restores the targets, kills commands that never ran, and leaves the tracer stopped. */
int tracer_stop(struct sdtrace *tracer, struct error *err);

/* Makes sdtrace_fd() readable at this interval, which is in nanoseconds and under a second. */
void tracer_set_timer(struct sdtrace *tracer, uint64_t interval);
