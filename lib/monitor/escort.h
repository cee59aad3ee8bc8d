/*
 * Seeing a command through its loader for a kernel backend, which has to know the linked libraries
 * before any of their code runs. The command is held again once they are mapped.
 */
#pragma once

#include "monitor/thread.h"

/* Lets each held command go on, unless it has no loader that can be watched. */
void escort_begin(struct monitor *monitor);

/* Whether any is still on its way. */
bool escort_is_busy(const struct monitor *monitor);

/* The loader has finished, or is making this system call. */
void escort_on_loaded(struct thread *thread);
void escort_on_system_call(struct thread *thread, const struct system_call *call);

/* Lets go of every command, wherever it is. */
void escort_end(struct monitor *monitor);
