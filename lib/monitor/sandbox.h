/* What is known of a thread's seccomp filters. */
#pragma once

#include "monitor/thread.h"

/* At the entry and the exit of a prctl() or seccomp() that may add one. */
void sandbox_on_system_call(struct thread *thread, const struct system_call *call, bool is_exit);

void sandbox_forget(struct thread *thread);
