/*
 * For kernels that step a thread back to an interrupted system call before they stop it. What else
 * they mean to do is kept where no tracer sees it, and is lost once the thread is borrowed. These
 * let a parked thread go into its call again, and stop it there. Elsewhere they do nothing.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/* Before: so that its registers show if a timer is to run on. False if it is dying. */
bool syscall_reenter_to_see_timer(struct thread *thread);

/* After: so that a handler still makes the call fail with EINTR. */
void syscall_reenter_to_sleep_again(struct thread *thread);
