/*
 * Letting go of a thread whose wait we have restarted. Nobody will be there to end the wait at its
 * deadline, so the call is left with only the rest of its timeout. That means changing a register,
 * which is done only if no later instruction reads it, or for a moment an option of the socket.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/* Detaches a parked thread that has a deadline. The other threads are still stopped. */
void wait_detach(struct thread *thread);
