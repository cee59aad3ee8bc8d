/*
 * The target's mappings of its region. It maps the header and a few small rings at first, and more
 * only as they are needed.
 *
 * By then its other threads are running, and would notice a descriptor that came and went. So the
 * target keeps one spare page mapped, the next of the file, and mremap() stretches that page over
 * what is new. The last page of the result is the next spare one.
 */
#pragma once

#include "monitor/ptrace/inject.h"

/* Maps zeroes that the target can write. Returns their address, or a negative errno. */
int64_t ring_mapping_add_private(struct injection *injection, uint64_t size, struct error *err);

/* Maps the link: private memory that a fork leaves zeroed. Returns its address. */
int64_t ring_mapping_add_link(struct injection *injection, struct error *err);

/* Maps the region from its header up to the offset `end`, by the target's own descriptor. */
int ring_mapping_begin(struct ring_mapping *mapping, struct injection *injection, int fd,
		       uint64_t end, struct error *err);

/* Returns false for a while after a refusal. */
bool ring_mapping_may_extend(const struct ring_mapping *mapping);

/* Returns where the target has the batch, which is the region's latest; or 0 if it is refused. */
uint64_t ring_mapping_extend(struct ring_mapping *mapping, struct injection *injection,
			     const struct batch *batch);

/* Has the target unmap all of it. */
int ring_mapping_end(struct ring_mapping *mapping, struct injection *injection, struct error *err);

void ring_mapping_free(struct ring_mapping *mapping);
