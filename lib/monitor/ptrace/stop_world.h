/*
 * Code and semaphores only change while every thread of a space is stopped. A hold asks for that
 * and returns; the main loop goes on serving everyone, and does the work when the last thread has
 * parked.
 */
#pragma once

#include "monitor/ptrace/thread.h"

/* `work` is a set of enum work. */
void stop_world(struct address_space *space, unsigned int work);

/* Does the work of each space that has come to rest, and lets it go on. */
void stop_world_settle(struct monitor *monitor);

void stop_world_run_timers(struct monitor *monitor);
