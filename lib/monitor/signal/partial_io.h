/*
 * Finishing a read or a write that a stop has cut short.
 *
 * A blocking write of any kind returns what it has done so far whenever its thread is woken, and so
 * does a receive with MSG_WAITALL. Many programs never expect that, having no signal handlers. So
 * if only tracing woke the thread, it is sent to a routine of the runtime, which makes the call
 * again for the rest and returns the sum. That needs no help from the monitor, so it works at a
 * detach too.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/*
 * For a thread in the kernel's signal code that is about to be resumed with this signal, or
 * detached.
 */
void partial_io_continue(struct thread *thread, int signal);

/* Whether such a thread needs that, which takes an arena. */
bool partial_io_is_cut_short(struct thread *thread, int signal);
