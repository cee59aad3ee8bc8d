/*
 * Following a system call that a hook has announced, and passing it to the module that it concerns.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/* To be called at every system-call stop. */
void hooked_calls_on_system_call(struct thread *thread, const struct system_call *call,
				 bool is_exit);
