/*
 * Which ring a thread has. It gets a small one at its first hit, and a larger one whenever that is
 * full, up to the buffer size. A trampoline rings the doorbell for both, so neither waits for the
 * reader.
 *
 * If the target cannot map another ring, as under a sandbox or a limit on its address space, the
 * thread gets one that only the monitor writes. Each of its hits then rings the doorbell, which is
 * slow but loses nothing, until the reader has freed a ring that the target does map.
 */
#pragma once

#include "monitor/process/address_space.h"

/* Reserves the few rings that the target maps from the start. */
bool ring_growth_reserve_first(struct rings *rings, struct batch *out);

/* Gives one of those to a stopped thread, so that its first hits need no help. */
void ring_growth_give_first(struct rings *rings, struct writer *writer);

struct hit_records {
	const void *bytes;
	size_t size;
	size_t most; /* the room that a trampoline sets aside for the same hit */
	uint32_t count;
};

/* Commits the records, or counts them as lost. False if the thread has to try again later. */
bool ring_growth_write(struct thread *thread, const struct hit_records *records);

/*
 * To be called when ring_growth_write() has failed. Has the thread map what it needs, or returns
 * false if it needs nothing but time. Mapping ends the thread's stop, so a signal that it was
 * stopped for is not delivered.
 */
bool ring_growth_map(struct thread *thread);
