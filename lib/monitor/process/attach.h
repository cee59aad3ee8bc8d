/* Taking hold of processes. */
#pragma once

#include "monitor/process/address_space.h"

/* Seizes a running process, and holds it to be armed. */
int attach_process(struct monitor *monitor, pid_t pid, bool descendants, struct error *err);

/* Whether ptrace works here at all, tried on a child of our own. */
int attach_try(struct error *err);

/* Seizes the host's child, which waits to exec. */
int attach_launch(struct monitor *monitor, pid_t pid, struct error *err);

/*
 * With all known threads stopped: seizes any that were being born meanwhile, and then the children,
 * if they are wanted. Returns whether the space has new threads to wait for.
 */
bool attach_complete(struct address_space *space);

/* Whether the thread waits for the child of a vfork from before the attach, and so cannot stop. */
bool attach_is_in_old_vfork(const struct thread *thread);
