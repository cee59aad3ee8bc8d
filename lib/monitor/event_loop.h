/*
 * The monitor's one loop. Each turn handles what threads have reported, takes a request of the
 * host's, runs the timers, does the work of the address spaces that have come to rest, and sends
 * what there is to say. Nothing below it waits for long, so one target cannot stall another.
 */
#pragma once

#include "monitor/host_link.h"

/*
 * Serves the host until it is done or gone, and all targets are restored. Returns an exit status.
 * If the host hands over its group, that is stored in `host_group`, for the caller to remove.
 */
int monitor_run(int socket_fd, int host_fd, struct host_group *host_group);
