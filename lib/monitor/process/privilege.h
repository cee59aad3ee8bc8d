/*
 * The kernel withholds the privilege of a set-uid, set-gid or file-capability program from a
 * process whose tracer lacks CAP_SYS_PTRACE. At the exec event nothing of the program has run, so
 * the process can be let go to make the same exec once more.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/* At an exec event: false if it is plain that the program has lost nothing. */
bool privilege_may_be_lost(pid_t pid);

/*
 * For the only thread of a new space, at its exec event. If privilege was lost, returns what kind,
 * such as "is set-uid", and the thread has to be detached before it runs. Otherwise returns NULL.
 * Either way the thread may be at a later stop, or dying.
 */
const char *privilege_repeat_exec(struct thread *thread);

/* What kind was lost, where the exec cannot be repeated; or NULL. */
const char *privilege_lost(pid_t pid);
