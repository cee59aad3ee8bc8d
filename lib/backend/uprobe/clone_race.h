/* Waiting out the clones that are under way just as an event is opened; see perf_fds.h. */
#pragma once

#include "base/map.h"
#include "proc/status.h"
#include "proc/threads.h"

struct clone_race {
	struct map kept_to_kernel; /* by tid: the threads that have been waited for in vain */
};

/*
 * Waits until each of these threads has been seen outside a clone: asleep, or running its program.
 * One that keeps to the kernel, as a virtual machine's does, is given up on after a while.
 */
int clone_race_wait_out(struct clone_race *race, const struct pids *tids, struct error *err);

void clone_race_forget_thread(struct clone_race *race, pid_t tid);
void clone_race_free(struct clone_race *race);
