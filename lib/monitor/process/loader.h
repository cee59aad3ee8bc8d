/*
 * Seeing files come and go.
 *
 * The dynamic loader calls an empty function, _dl_debug_state(), before and after each change, and
 * says in its struct r_debug which of the two it is. That function gets a hook. But the loader runs
 * a new file's IFUNC resolvers before the second call. So between the two calls its thread also
 * stops at system calls, and a file is armed at the first one after it is mapped.
 */
#pragma once

#include "monitor/process/address_space.h"

/* Finds the hook, with the world stopped. `at_exec` says that the program has not begun. */
void loader_find(struct address_space *space, bool at_exec);

/* For a thread at the hook. Returns whether the loader has finished its change. */
bool loader_on_hook(struct thread *thread);

/* For a thread that is loading, or whose loader has no hook. */
void loader_on_system_call(struct thread *thread, const struct system_call *call);
