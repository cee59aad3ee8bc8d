/*
 * Serving the host. A request that changes targets is answered once the change holds in all of
 * them.
 */
#pragma once

#include "monitor/ring/reader_watchdog.h"

struct requests {
	struct reader_watchdog watchdog;
	bool has_removed;	       /* some probes are removed, but not yet freed */
	struct address_space *preview; /* of the process that the open request is to attach to */
	struct message attach;	       /* that request */
};

/* Takes the host's next request and begins it, unless one is still open. */
void requests_serve(struct requests *requests, struct monitor *monitor);

/* Answers the open request if it is done, and tells the host whether any target is left. */
void requests_finish(struct requests *requests, struct monitor *monitor);

/* The host is gone, or we cannot go on: restores every target, and then lets the monitor exit. */
void requests_abandon(struct monitor *monitor);
