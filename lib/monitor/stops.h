/* Passing each report of a thread to the module that handles its kind. */
#pragma once

#include "monitor/monitor.h"

void stops_handle(struct monitor *monitor, struct report report);

/* Handles, ahead of their turn, the exit stops in the backlog that ptrace/run.h has released. */
void stops_handle_released(struct monitor *monitor);
