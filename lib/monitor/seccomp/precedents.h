/*
 * Evidence that a process has made a system call since its exec, and so that the filters which it
 * had then allow that call.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/* Whether the process has made this call, or is sure to before its program begins. */
bool precedent_for_call(const struct thread *thread, const struct system_call *call);

/* SYS_clone or SYS_clone3 if that has made a task under its first `filter_count` filters, or -1. */
int64_t precedent_for_clone(const struct thread *thread, uint32_t filter_count);
