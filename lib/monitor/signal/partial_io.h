/*
 * A blocking write of any kind returns what it has done so far whenever its thread is woken, as
 * does a receive with MSG_WAITALL. If only tracing woke it, the thread goes on to do the rest.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/* The thread is in the kernel's signal code, and about to be resumed with this signal, or detached.
 */
void partial_io_continue(struct thread *thread, int signal);
