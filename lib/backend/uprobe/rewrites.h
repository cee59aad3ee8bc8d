/*
 * Probed files that are overwritten in place, as `cp` does. The kernel keeps uprobes with the
 * inode, and would put them in the middle of the new code. So each file has a read lease, which
 * makes a writer's open() wait until the uprobes are gone.
 */
#pragma once

#include "backend/uprobe/kernel.h"

/* Takes the lease, if this user may and the file system has them. */
void rewrites_guard(struct probed_file *file);

/* For a file without a lease: marks it stale if it has changed since it was opened. */
void rewrites_check(struct kernel *kernel, struct probed_file *file);

/* Marks the files stale that a writer waits for. Returns whether an earlier writer has finished. */
bool rewrites_poll(struct kernel *kernel);

/* Lets the writers go on. The uprobes of stale files have to be out of the kernel. */
void rewrites_allow(struct kernel *kernel);

/* Gives the lease up, which a copy of the descriptor in a forked child would otherwise keep. */
void rewrites_unguard(struct probed_file *file);
