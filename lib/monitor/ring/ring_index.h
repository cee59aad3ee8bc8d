/*
 * The index by which a trampoline finds its thread's ring. Its key is the thread pointer, or the
 * thread's id where several share one. A thread that does not find itself rings the doorbell, so
 * a missing slot is only slow, but a wrong one would mix two threads' records.
 *
 * Threads search it without a lock. So a slot is only filled or given up while its own thread is
 * stopped, and an index that has been outgrown stays mapped.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct injection;
struct rings;
struct thread;

/* A thread, as one that writes to rings. */
struct writer {
	struct thread *thread;
	uint32_t ring;	      /* its number, or 0 */
	uint64_t wanted_size; /* of the ring that it is waiting to map, or 0 */

	size_t slot; /* its position + 1, or 0 */
	uint64_t key;
	bool lacks_slot; /* the index had no room for it */
	pid_t own_tid;	 /* what gettid() returns there, once that is needed */
	bool is_counted; /* among those that can run, with this thread pointer */
	uint64_t thread_pointer;
};

struct ring_index {
	uint64_t offset; /* in the region */
	uint64_t runtime_address;
	unsigned int bits;
	struct writer **owners; /* of each slot; NULL unless the target maps the region */
	struct map sharers;	/* by thread pointer: how many threads that can run have it */
	size_t running;
	uintptr_t running_sum; /* of their writers, which is the writer itself while there is one */
};

/* Starts with the one in the header. False if memory ran out. */
MUST_CHECK bool ring_index_begin(struct rings *rings);

/* After a change of the thread's state, thread pointer or ring. False if memory ran out. */
MUST_CHECK bool ring_index_update(struct rings *rings, struct writer *writer);

void ring_index_remove(struct rings *rings, struct writer *writer);

/* Whether it is worth making larger, for a writer that lacks a slot. */
bool ring_index_may_grow(const struct rings *rings);
bool ring_index_grow(struct rings *rings, struct injection *injection);

void ring_index_free(struct ring_index *index);
