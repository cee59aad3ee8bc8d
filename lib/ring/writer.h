/* Writing to a thread's ring from outside, while it is stopped. Trampolines follow the same steps.
 */
#pragma once

#include "ring/region.h"

/*
 * Commits `size` bytes that hold `count` records, or counts them as lost. If the region says to
 * wait for room it does neither, and returns false. `thread` is NULL for one that has no entry.
 */
bool ring_write(const struct region *region, struct region_thread *thread, const void *records,
		size_t size, uint32_t count);

/* The ring that a thread has claimed, or NULL. */
struct ring *ring_of(const struct region *region, const struct region_thread *thread);

/* The size of the thread's ring, which this claims if it can; or else that of the smallest. */
uint64_t ring_capacity(const struct region *region, const struct region_thread *thread);
