/*
 * A signal that comes again and again, to end the event loop's thread's blocking calls with EINTR.
 * A single alarm could come just before the call that it was meant for.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ticker {
	bool exists;
	int id; /* the kernel's, of a timer that lasts as long as the monitor */
};

/* The interval is under a second. False if the kernel has no timer to spare. */
bool ticker_start(struct ticker *ticker, uint64_t interval_ns);
void ticker_stop(const struct ticker *ticker);
