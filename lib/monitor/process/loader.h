/*
 * Seeing files come and go.
 *
 * The dynamic loader calls an empty function, _dl_debug_state(), before and after each change, and
 * says in its struct r_debug which of the two it is. That function gets a hook. But the loader may
 * run a new file's IFUNC resolvers before the second call, so a file has to be armed sooner.
 *
 * glibc's loader makes system calls of its own, and two of those get hooks. The thread stops when
 * it is about to map a file's code. If that file is known to need nothing, it is not even listed
 * until the next scan. Any other is armed at the hook on close(), which follows its last mapping.
 * _dl_debug_state() then only has to say when the start is over, and when a file that matters has
 * been unloaded. So the list of modules can lack files that need nothing, and can have some that
 * are gone.
 *
 * In any other loader, and wherever hooks are breakpoints, the thread stops at each system call
 * between the two calls, and a file is armed at the first one after it is mapped.
 */
#pragma once

#include "monitor/process/address_space.h"

/* Finds the hook, with the world stopped. `at_exec` says that the program has not begun. */
void loader_find(struct address_space *space, bool at_exec);

/* For a thread at the hook. Returns whether the loader has finished its change. */
bool loader_on_hook(struct thread *thread);

/* For a thread at a hook on a system call. Returns true if that call needs no following. */
bool loader_on_call_hook(struct thread *thread, const struct patch_point *point);

/* For a thread that is loading, or whose loader has no hook. */
void loader_on_system_call(struct thread *thread, const struct system_call *call);
