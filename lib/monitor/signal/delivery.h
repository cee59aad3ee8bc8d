/* A thread that is about to take a signal: one of ours, or one that the program must see untouched.
 */
#pragma once

#include "monitor/process/address_space.h"

/* Resumes or parks the thread. */
void delivery_handle(struct thread *thread, int signal);

/* Handles the signals that were kept until the other threads had stopped. False if there are none.
 */
bool delivery_take_deferred(struct address_space *space);

/* At a system-call stop, while the thread's `retry` has patience. */
void delivery_on_system_call(struct thread *thread);
