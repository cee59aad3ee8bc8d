/* Serving the host. A request that changes targets is answered once the change holds in all of
 * them. */
#pragma once

#include "monitor/monitor.h"

void requests_serve(struct monitor *monitor);

/* Answers the open request if it is done, and says whether any target is left. */
void requests_finish(struct monitor *monitor);

/* Makes this the open request's result, or a warning if there is none. */
void requests_fail(struct monitor *monitor, const struct error *err);

/* A command has reached its exec, if `code` is 0, or never will. */
void requests_launch_ended(struct monitor *monitor, pid_t pid, int code, const char *format, ...)
	PRINTF_LIKE(4, 5);

/* The host is gone, or we are told to end: restore every target, and then exit. */
void requests_abandon(struct monitor *monitor);
