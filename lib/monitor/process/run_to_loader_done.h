/*
 * Seeing a command through its loader for a kernel backend, which has to know the linked libraries
 * before any of their code runs. The command is held again once they are mapped.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/* Lets each held command go on, unless it has no loader that can be watched. */
void run_to_loader_done(struct monitor *monitor);

/* Whether any is still on its way. */
bool run_to_loader_is_busy(const struct monitor *monitor);

/* The loader has finished, or is making this system call. */
void run_to_loader_on_done(struct thread *thread);
void run_to_loader_on_system_call(struct thread *thread, const struct system_call *call);

/* Lets go of every command, wherever it is. */
void run_to_loader_cancel(struct monitor *monitor);
