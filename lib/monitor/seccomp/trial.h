/*
 * Trying system calls in a throw-away child of the target. It has the target's seccomp filters and
 * a copy of its memory and descriptors, runs none of its code, and signals nobody when it ends.
 */
#pragma once

#include "monitor/monitor.h"

enum trial_outcome {
	TRIAL_RETURNED,
	TRIAL_FATAL,
	TRIAL_LOST, /* something else has become of the child, and nothing was learned */
};

/* Waits for the first stop of a child that the target has just made. False if it has died. */
bool trial_begin(struct monitor *monitor, pid_t child);

/* Makes the call from the instruction at `stub`, and fills in its result. */
enum trial_outcome trial_call(struct monitor *monitor, pid_t child, uint64_t stub,
			      struct system_call *call);

/* Kills the child, which its parent then has to reap. */
void trial_end(struct monitor *monitor, pid_t child);
