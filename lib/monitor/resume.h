/* Deciding how a stopped thread goes on. ptrace/stop_world.h has the essay. */
#pragma once

#include "monitor/ptrace/thread.h"

/*
 * Lets the thread go on, with a signal or 0. While the world is being stopped it is parked instead,
 * now or at its next stop, and runs no instruction in between. Does nothing if the thread has
 * turned out to be dying while its stop was handled.
 */
void thread_resume(struct thread *thread, int signal);
