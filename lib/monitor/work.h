/*
 * What is done in an address space once its world has stopped, and giving up on one that will not.
 */
#pragma once

#include "monitor/monitor.h"

/* Does the work of each address space that has come to rest, and lets it go on. */
void work_run(struct monitor *monitor);

/* To be called when monitor->next_wake has come. Sets the next time to wake at. */
void work_run_timers(struct monitor *monitor);
