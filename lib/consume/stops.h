/*
 * The times when threads stood still while the monitor armed the caller of a tail call. They are
 * the tracer's doing, so they are left out of every call that was open on such a thread.
 */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

struct stop {
	pid_t tid;
	uint64_t start;
	uint64_t end; /* 0 until the thread's next record */
};

/* The stops of one process. All zeroes is ready for use. */
struct stops {
	VEC(struct stop) all; /* in order of their starts */
	size_t unfinished;
};

/* False if memory ran out. */
MUST_CHECK bool stops_begin(struct stops *stops, pid_t tid, uint64_t time);

/* The thread has made a record, so its stop, if it had one, is over. */
void stops_end(struct stops *stops, pid_t tid, uint64_t time);

/* How long the thread has stood still from that time on. */
uint64_t stops_since(const struct stops *stops, pid_t tid, uint64_t time);
