/* Following clones, execs and exits. Each of these resumes the thread, or sees that it will be. */
#pragma once

#include "monitor/ptrace/thread.h"

void lifecycle_on_clone(struct thread *parent);
void lifecycle_on_exec(struct monitor *monitor, struct report report);

/* For a thread that has been let out of its exit stop. */
void lifecycle_on_exit(struct thread *thread);

/* For a thread that is gone. `status` is its wait status. */
void lifecycle_on_death(struct thread *thread, int status);
