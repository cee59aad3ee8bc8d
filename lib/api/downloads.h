/* The host fetches debug files before any target is stopped; the monitor finds them in a cache. */
#pragma once

#include "backend/backend.h"
#include "backend/monitor_client/launch.h"

/*
 * Fetches for one process, or for all targets and `commands` if `pid` is 0; and for one probe, or
 * for all if `probe` is NULL.
 */
void downloads_fetch(struct session *session, const struct children *commands, pid_t pid,
		     const struct sdtrace_probe *probe);
