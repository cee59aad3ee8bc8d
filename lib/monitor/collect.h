/* Collecting the reports of all threads, fairly and cheaply, and passing each to stops.h. */
#pragma once

#include "monitor/monitor.h"
#include "monitor/ptrace/ticker.h"

struct collector {
	/* When to ask the kernel about every thread, while there are more than CROWD of them. */
	uint64_t next_search;
	bool owes_search;

	/* How many signals have come since a time. */
	uint64_t signals_since;
	size_t signal_count;
	struct ticker ticker;
};

/*
 * Handles what threads have reported. It leaves some for later rather than keep the host waiting.
 */
void collect_and_handle(struct collector *collector, struct monitor *monitor);
