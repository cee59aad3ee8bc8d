/*
 * Letting a parked thread enter its system call again, and stopping it there.
 *
 * Some kernels, such as aarch64's, step a thread back to an interrupted call before they stop it.
 * What else they mean to do is kept where no tracer sees it, and is lost once the thread is
 * borrowed. On other kernels these functions do nothing.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/*
 * Before a borrowing, this makes its registers show if a timer is to run on. False if it is dying.
 */
bool syscall_reenter_to_see_timer(struct thread *thread);

/* After a borrowing, this sees that a signal handler still makes the call fail with EINTR. */
void syscall_reenter_to_sleep_again(struct thread *thread);
