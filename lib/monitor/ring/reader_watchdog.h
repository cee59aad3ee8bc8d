/*
 * A host that traces itself. Its threads wait for room in a lossless ring like any target's, but
 * the reader is one of them, and may be waiting for another.
 */
#pragma once

#include "monitor/monitor.h"

/* The host's thread that uses the tracer. It never waits for room: nobody else would make any. */
void reader_set(struct monitor *monitor, pid_t tid);

/* Lets every thread drop hits while the reader is stuck, as it may be on a lock that one holds. */
void reader_watch(struct monitor *monitor);
