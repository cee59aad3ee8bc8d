/*
 * PTRACE_SEIZE waits for an exec in the thread's process to finish, and the exec waits for us to
 * reap the threads that we have seized already. So while the request waits, a timer's signal
 * handler reaps them.
 */
#pragma once

#include "monitor/monitor.h"

/*
 * Returns 0 or a negative errno. It may let dying threads go on, and add to the backlog. A thread
 * that was in an exec has its process's id afterwards.
 */
int seize_thread(struct monitor *monitor, pid_t tid);

/* For a thread that is stopped, and whose next report is to be that it is gone. */
void seize_skip_exit_stop(pid_t tid);
