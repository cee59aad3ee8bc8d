/*
 * Seeing files come and go. The dynamic loader calls an empty function around each change, but runs
 * a new file's IFUNC resolvers before the second call. So between the two its thread also stops at
 * system calls, and a file is armed at the first one after it is mapped.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/* Finds the hook. All threads are stopped; `at_exec` says that the program has not begun. */
void loader_find(struct address_space *space, bool at_exec);

void loader_on_hook(struct thread *thread);
void loader_on_system_call(struct thread *thread, const struct system_call *call);
