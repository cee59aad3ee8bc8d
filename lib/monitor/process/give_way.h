/* Letting go of a process that cannot do its work while it is traced. */
#pragma once

#include "monitor/ptrace/thread.h"

/* To be called at the entry and the exit of a ptrace(), or of a clone() with CLONE_UNTRACED. */
void give_way_on_system_call(struct thread *thread, const struct system_call *call, bool is_exit);

/*
 * For a thread at its exec stop. Returns whether it is being let go, so as to have its privilege.
 */
bool give_way_at_exec(struct thread *thread);
