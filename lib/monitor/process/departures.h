/*
 * Processes that we let go of before their end. Each still counts as a target, and gets its exit
 * event when a pidfd says that it has ended.
 */
#pragma once

#include "monitor/monitor.h"

/* To be called while we still trace the process, so that its pid cannot be another's. */
void departures_add(struct monitor *monitor, pid_t pid);

/* Forgets a process whose end is reported in the usual way after all. */
void departures_remove(struct monitor *monitor, pid_t pid);

/* Whether the end of any is still to be reported. */
bool departures_are_pending(const struct monitor *monitor);

/* A descriptor that is readable when one has ended, or -1. Then departures_collect() is due. */
int departures_fd(const struct monitor *monitor);
void departures_collect(struct monitor *monitor);

/* Tells the host of those that have ended. Once tracing stops, it forgets the rest. */
void departures_report(struct monitor *monitor);

void departures_free(struct monitor *monitor);
