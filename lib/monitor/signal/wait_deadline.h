/*
 * When an interrupted wait would have ended. The kernel keeps no record of how much of a timeout
 * has passed. So the monitor works out when the wait began: from the note that a hook has left
 * below the stack pointer, or else from when the scheduler last ran the thread.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/*
 * For a call that has just been interrupted. The deadline is 0 if it needs none. False if only the
 * program knows it, and is sure to wait for the rest by itself when it gets EINTR.
 */
bool wait_find_deadline(struct thread *thread, const struct system_call *call, uint64_t *out);
