/* Attaching to processes, with PTRACE_SEIZE on each of their threads. */
#pragma once

#include "monitor/process/address_space.h"

/*
 * Opens the files of a process, so that they can be prepared while it is still untouched. The
 * result has no threads, and is not among the tracees. It is NULL on any failure, which the attach
 * reports.
 */
struct address_space *attach_preview(struct monitor *monitor, pid_t pid);

/* Seizes a running process, and begins to stop its world. Takes over `preview`, which may be NULL.
 */
int attach_process(struct monitor *monitor, pid_t pid, bool descendants,
		   struct address_space *preview, struct error *err);

/* Tries on a child of our own whether ptrace works here at all. */
int attach_try(struct error *err);

/* Seizes the host's child, which waits to exec. */
int attach_launch(struct monitor *monitor, pid_t pid, struct error *err);

/*
 * To be called when all known threads have stopped. Seizes any that were being born meanwhile, and
 * then the children, if they are wanted. Returns whether there are new threads to wait for.
 */
bool attach_complete(struct address_space *space);

/* Whether the thread waits for the child of a vfork from before the attach, and so cannot stop. */
bool attach_is_in_old_vfork(const struct thread *thread);
