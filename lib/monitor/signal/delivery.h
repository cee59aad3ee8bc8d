/*
 * Handling a signal-delivery-stop. The signal is either ours, and is swallowed: a breakpoint's
 * trap, a fault in a trampoline, or the doorbell. Or it is the program's, whose handler must then
 * find the thread as it would have untraced.
 */
#pragma once

#include "monitor/process/address_space.h"

/* This ends by resuming or parking the thread. */
void delivery_handle(struct thread *thread, int signal);

/* Handles the signals that were kept until the world had stopped. False if there are none. */
bool delivery_take_deferred(struct address_space *space);

/* To be called at each system-call stop, while the thread's `retry` has patience. */
void delivery_on_system_call(struct thread *thread);
