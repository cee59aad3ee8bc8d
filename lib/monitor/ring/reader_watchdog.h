/*
 * For a host that traces itself without loss. Its threads wait for room in a ring like any
 * target's, but the reader is one of them, and may need a lock that a waiting thread holds. While
 * the reader is stuck like that, every thread is allowed to drop hits.
 */
#pragma once

#include "monitor/monitor.h"

struct reader_watchdog {
	uint64_t progress;  /* how far all rings had been read at the last look */
	uint64_t active_at; /* when the reader was last seen at work, or with nothing to do */
	uint64_t next_look;
};

/* Names the host's thread that uses the tracer. It never waits for room, as only it makes any. */
void reader_watchdog_set(struct reader_watchdog *watchdog, struct monitor *monitor, pid_t tid);

void reader_watchdog_run(struct reader_watchdog *watchdog, struct monitor *monitor);
