/* Letting go of a process that cannot do its work while it is traced. */
#pragma once

#include "monitor/thread.h"

/* At the entry and the exit of a ptrace(), or of a clone() with CLONE_UNTRACED. */
void give_way_on_system_call(struct thread *thread, const struct system_call *call, bool is_exit);
