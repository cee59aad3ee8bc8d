/*
 * Probed files that are overwritten in place, as `cp` does. The kernel keeps uprobes with the
 * inode, and would put them in the middle of the new code. So each file has a read lease, which
 * makes a writer's open() wait until the uprobes are gone.
 */
#pragma once

#include "backend/uprobe/uprobe_set.h"

struct lease {
	struct uprobe_file *file;
	bool is_yielded; /* to a writer, who may not have finished */
};

struct rewrites {
	struct uprobe_set *uprobes;
	VEC(struct lease) leases;
	uint64_t next_poll;
};

/* Takes the lease, if this user may and the file system has them. False if memory ran out. */
MUST_CHECK bool rewrites_guard(struct rewrites *rewrites, struct uprobe_file *file);

/*
 * For files without a lease: marks the file with this inode stale if it has changed since it was
 * read.
 */
void rewrites_check(struct rewrites *rewrites, uint64_t inode);

/*
 * Marks as stale the files that a writer waits for. Returns whether an earlier writer has finished.
 */
bool rewrites_poll(struct rewrites *rewrites);

/* Lets the writers go on. The uprobes of stale files have to be out of the kernel. */
void rewrites_allow(struct rewrites *rewrites);

/* For a file that is about to be closed. */
void rewrites_forget(struct rewrites *rewrites, const struct uprobe_file *file);

/* Gives the leases up, which a copy of the descriptor in a forked child would otherwise keep. */
void rewrites_stop(struct rewrites *rewrites);

void rewrites_free(struct rewrites *rewrites);
