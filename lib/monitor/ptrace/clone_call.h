/* What a thread's fork or clone has made. */
#pragma once

#include "monitor/ptrace/thread.h"

/*
 * The CLONE_ flags of the system call that a stopped thread with these registers is in. False if
 * that call makes no child, or if `registers` is NULL.
 */
bool clone_call_flags(const struct thread *thread, const struct registers *registers,
		      uint64_t *flags);

/* Whether two threads have one address space. */
bool share_memory(pid_t tid, pid_t other);

/*
 * A thread that is killed while it forks never reports its child. At its exit stop /proc still
 * lists its children, so this notes them in thread->unreported.
 */
void clone_call_note_unreported(struct thread *thread);
