/*
 * A few system calls fail with EINTR whenever their thread is woken, even by a tracer, or by a
 * signal that the program ignores and that only a tracer makes the kernel deliver. These are
 * restarted instead. If a handler does run, the kernel still gives the program its EINTR.
 */
#pragma once

#include "monitor/thread.h"

/* At a signal or an event stop. */
void restart_after_interruption(struct thread *thread);

void restart_on_system_call_exit(struct thread *thread, const struct system_call *call);
