/* Classifying what waitpid() reports, and handing it on. */
#pragma once

#include "monitor/monitor.h"

void stops_handle(struct monitor *monitor, pid_t tid, int status);
