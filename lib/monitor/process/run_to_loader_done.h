/*
 * Running a command until its loader is done, for a kernel backend. That has to know the linked
 * libraries before any of their code runs. The command waits again once they are mapped.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/* Lets each waiting command go on, unless it has no loader that can be watched. */
void run_to_loader_done(struct monitor *monitor);

/* Whether any command is still on its way. */
bool run_to_loader_is_busy(const struct monitor *monitor);

/* These tell of a thread whose loader has finished, or is making this system call. */
void run_to_loader_on_done(struct thread *thread);
void run_to_loader_on_system_call(struct thread *thread, const struct system_call *call);

/* Lets every command run freely, wherever it is. */
void run_to_loader_cancel(struct monitor *monitor);
