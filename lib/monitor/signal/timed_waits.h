/*
 * The timeouts of the system calls that restart.h repeats. A repeated call would begin its timeout
 * anew, and the kernel keeps no record of how much had passed. So the monitor works out when the
 * wait began: from the note that a hook has left, or else from when the thread last ran.
 *
 * While the thread is traced, the monitor ends the wait at its deadline. At a detach it has to
 * leave the call with only the rest of its timeout.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/* Whether the call has done nothing when it fails with EINTR, and so can be repeated. */
bool wait_can_restart(int64_t number);

/*
 * Whether the kernel would go on with the call by restart_syscall, which keeps to its first
 * deadline. We repeat such a call only where a seccomp filter rules that out.
 */
bool wait_is_resumed_by_kernel(const struct system_call *call);

/* Steps through the calls whose start is worth noting, from *position, which starts at 0. */
bool wait_next_noted(size_t *position, int64_t *number);

/* Something that only tracing causes is about to wake the thread. */
void wait_sample(struct thread *thread);

/* Its SIGCHLD, which comes when we reap it, wakes a traced parent that would have ignored it. */
void wait_before_reaping(struct monitor *monitor, const struct process *child);

/*
 * For such a call that has just been interrupted; the deadline is 0 if it has no timeout. False if
 * only the program knows it, and is sure to wait for the rest by itself when it gets EINTR.
 */
bool wait_find_deadline(struct thread *thread, const struct system_call *call, uint64_t *out);
int64_t wait_timed_out_result(const struct thread *thread, const struct system_call *call);

/* Detaches a parked thread that has a deadline. The others of its space are still stopped. */
void wait_detach(struct thread *thread);
