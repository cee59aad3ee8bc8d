/* Reading and setting a process's signal actions, through a borrowed thread. */
#pragma once

#include "monitor/ptrace/inject.h"

/* As a handler: there is one, but the process could not be asked which. */
#define HANDLER_UNKNOWN UINT64_MAX

static inline bool thread_can_be_borrowed(struct thread *thread)
{
	return thread->state == THREAD_PARKED && !thread_is_kernel_worker(thread);
}

/* Gives what the kernel has. The registers of the injection's thread must have been read. */
bool action_ask(struct injection *injection, int signal, struct signal_action *out);

/* With `stands_in`, this installs the rescue handler's entry for that action. */
int action_set(struct injection *injection, int signal, const struct signal_action *action,
	       bool stands_in, struct error *err);
