/* Writing to a thread's ring from outside, while it is stopped. Trampolines follow the same steps.
 */
#pragma once

#include "shm/region.h"

struct ring_view {
	struct ring *control;
	uint8_t *data;
	uint64_t size;
};

/* Commits `size` bytes of whole records. False if there is no room for them. */
bool ring_append(const struct ring_view *ring, const void *records, size_t size);

static inline void ring_count_lost(const struct ring_view *ring, uint32_t count)
{
	ring->control->limit = 0; /* a trampoline has to note the loss before its next record */
	store_shared(&ring->control->lost, ring->control->lost + count);
}
