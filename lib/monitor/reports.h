/* The one place that waits for threads. */
#pragma once

#include "monitor/monitor.h"

/* Hands on what threads have reported. It leaves some for later rather than keep the host waiting.
 */
void reports_handle(struct monitor *monitor);

/* Waits for one thread's next report, and keeps the others for later. False on a timeout. */
bool reports_wait_for(struct monitor *monitor, pid_t tid, int *status);

void reports_defer(struct monitor *monitor, pid_t tid, int status);
