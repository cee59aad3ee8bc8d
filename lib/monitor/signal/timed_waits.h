/* The system calls that syscall_restart.h restarts, and where each has its timeout. */
#pragma once

#include "monitor/ptrace/thread.h"

#define NO_TIMEOUT UINT64_MAX

/* The kernel's struct io_uring_getevents_arg, which older headers lack. */
struct uring_wait {
	uint64_t signals[2];
	uint64_t timeout;
};

enum timeout_form {
	TIMEOUT_NONE,
	TIMEOUT_MILLISECONDS,
	TIMEOUT_TIMESPEC,
	TIMEOUT_RECEIVE, /* an option of the socket */
	TIMEOUT_SEND,
	TIMEOUT_URING,
};

struct wait_kind {
	int64_t number;
	enum timeout_form form;
	uint8_t argument; /* the one that has the timeout, or the socket */
	int timed_out;	  /* its result when the timeout ends */
};

/* NULL for a call that we never restart. */
const struct wait_kind *wait_kind_of(int64_t number);

/* Whether the call has done nothing when it fails with EINTR, and so can be restarted. */
bool wait_can_restart(int64_t number);

/*
 * Whether the kernel would go on with the call by restart_syscall, which keeps to its first
 * deadline. We restart such a call ourselves only where a seccomp filter rules that out.
 */
bool wait_is_resumed_by_kernel(const struct system_call *call);

/* Steps through the calls whose start a hook should note. *position starts at 0. */
bool wait_next_noted(size_t *position, int64_t *number);

/* The call's whole timeout in nanoseconds, or NO_TIMEOUT. */
uint64_t wait_timeout_of(const struct thread *thread, const struct wait_kind *kind,
			 const struct system_call *call);

/* SO_RCVTIMEO or SO_SNDTIMEO, for a call whose timeout is its socket's. */
int wait_socket_option(const struct wait_kind *kind);

/* What the call returns when its timeout ends. */
int64_t wait_timed_out_result(const struct thread *thread, const struct system_call *call);

/*
 * To be called before tracing wakes a thread. If it sleeps in such a call, this notes since when,
 * which /proc only shows until the thread runs again.
 */
void wait_sample(struct thread *thread);

/* False if wait_sample() would do nothing, which takes no look at /proc to tell. */
bool wait_needs_sample(const struct thread *thread);
