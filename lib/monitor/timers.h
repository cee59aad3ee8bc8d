/* What the monitor does by the clock: for threads that do not stop, and for those that wait. */
#pragma once

#include "monitor/monitor.h"

/* Does all that is due, and asks with monitor_wake_at() to be called again. */
void timers_run(struct monitor *monitor);
