/*
 * Taking reports from the kernel, and keeping those that cannot be handled yet. The kernel
 * announces a report with SIGCHLD, which comes through a signalfd so that the event loop can poll
 * for it.
 */
#pragma once

#include <poll.h>

#include "base/vec.h"
#include "monitor/ptrace/spin.h"
#include "monitor/ptrace/turnover.h"
#include "monitor/ptrace/wait_status.h"

#define ANY_THREAD (-1)

/* Among more threads than this, the kernel's search for any report costs more than a stop does. */
#define CROWD 512

struct reports {
	int signal_fd;
	bool may_have_more;	    /* SIGCHLD has come since the kernel last had none */
	pid_t senders[8];	    /* the threads that have lately sent it */
	size_t next_sender;	    /* the position in `senders` to replace next */
	int ending_signal;	    /* one that has told the monitor to end, or 0 */
	uint64_t last_exit;	    /* when a thread last came to its exit stop */
	VEC(struct report) backlog; /* taken, and not handled yet */
	VEC(struct report) strays;  /* from children whose parents have not reported them yet */
	bool out_of_memory;
	struct turnover turnover;
	struct spin injection_spin; /* this belongs to run.c */
};

/* Blocks SIGCHLD and the signals that end the monitor. Returns 0 or a negative errno. */
int reports_open(struct reports *reports);
void reports_close(struct reports *reports);

/* To be called when `signal_fd` is readable. */
void reports_read_signals(struct reports *reports);

/* Sleeps until a thread may have reported. Returns false at the deadline. */
bool reports_sleep(struct reports *reports, uint64_t deadline);

/* ppoll() until a CLOCK_MONOTONIC time in nanoseconds, or for ever if that is 0. */
int poll_until(struct pollfd *fds, nfds_t count, uint64_t deadline);

/* Takes a report from the kernel, without waiting. On false, out->tid is -1 if none can come. */
bool report_take(pid_t tid, struct report *out);

/* Looks at a report and leaves it with the kernel. The status of an end is not filled in. */
bool report_peek(pid_t tid, struct report *out);

/* Sleeps until any thread has a report, and looks at that. False if a signal ends the sleep. */
bool report_await(struct report *out);

/* Whether we trace a thread of this id, and have not reaped it. */
bool is_tracee(pid_t tid);

/* Appends to the backlog. */
void reports_defer(struct reports *reports, struct report report);

/* Whether the backlog has a report of this thread. */
bool reports_have(const struct reports *reports, pid_t tid);

/* Whether the backlog has this thread's exit stop, or its end. */
bool reports_have_end(const struct reports *reports, pid_t tid);

/* Removes one item of the backlog, and returns it. */
struct report reports_remove(struct reports *reports, size_t index);

/* A child can stop before its parent has reported it. It stays stopped, as a stray, until then. */
void reports_keep_stray(struct reports *reports, struct report report);
void reports_drop_stray(struct reports *reports, pid_t tid);

/* Moves the first stop of a child that is now known from the strays to the backlog. */
void reports_claim_stray(struct reports *reports, pid_t tid);
