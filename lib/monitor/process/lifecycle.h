/* Births, execs and deaths. Each of these resumes the thread, or sees that it will be. */
#pragma once

#include "monitor/ptrace/thread.h"

void lifecycle_on_clone(struct thread *parent);
void lifecycle_on_exec(struct monitor *monitor, pid_t pid, int status);

/* The stop before its end, and then the end itself. */
void lifecycle_on_exit(struct thread *thread);
void lifecycle_on_death(struct thread *thread, int status);
