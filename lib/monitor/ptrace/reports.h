/* The one place that waits for threads. */
#pragma once

#include "monitor/monitor.h"

/* Hands on what threads have reported. It leaves some for later rather than keep the host waiting.
 */
void reports_handle(struct monitor *monitor);

/* This thread has sent SIGCHLD. Others may have too, while that signal was pending. */
void reports_expect(struct monitor *monitor, pid_t tid);

/* Waits for one thread's next report, and keeps the others for later. False on a timeout. */
bool reports_wait_for(struct monitor *monitor, pid_t tid, int *status);

/* The same, but it also takes a report that was kept for later. */
bool reports_take(struct monitor *monitor, pid_t tid, int *status);

/* Lets the threads that are dying go on, and keeps all other reports for later. */
void reports_reap_dying(struct monitor *monitor);

void reports_defer(struct monitor *monitor, pid_t tid, int status);

/* Whether one from this thread is kept for later. */
bool reports_have(const struct monitor *monitor, pid_t tid);
