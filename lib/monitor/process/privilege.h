/*
 * The kernel withholds the privilege of a set-uid, set-gid or file-capability program from a
 * process whose tracer lacks CAP_SYS_PTRACE. At the exec event nothing of the program has run, so
 * the process can be let go to make the same exec once more.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/* For a process at its exec stop. False if it is plain that the program has lost nothing. */
bool privilege_may_be_lost(pid_t pid);

/*
 * For the only thread of a new address space, at its exec stop. If privilege was lost, this returns
 * what kind, such as "is set-uid", and the thread has to be detached before it runs. Otherwise it
 * returns NULL. Either way the thread may be at a later stop, or dying.
 */
const char *privilege_repeat_exec(struct thread *thread);

/* What kind of privilege the process has lost, or NULL. */
const char *privilege_lost(pid_t pid);
