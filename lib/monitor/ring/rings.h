/*
 * The monitor's account of one address space's rings. shm/layout.h has the shared memory itself.
 *
 *	ring_setup    makes them, and tells the host
 *	ring_writers  enters and removes threads
 *	ring_growth   gives each thread a ring of the right size
 *	ring_index    shows trampolines which ring that is
 *	ring_mapping  has the target map it
 *	holds         adds the monitor's share to the time that each thread has been held
 *	beacon        stands in for them until the first hit
 */
#pragma once

#include "base/map.h"
#include "base/range.h"
#include "base/vec.h"
#include "shm/ring_pool.h"

/* A thread, as one that writes to rings. */
struct writer {
	struct thread *thread;
	size_t position;      /* in rings.writers */
	uint32_t ring;	      /* its number, or 0 */
	uint64_t wanted_size; /* of the ring that it is waiting to map, or 0 */

	/* These belong to ring_index.c. */
	size_t slot; /* its position in the index plus 1, or 0 */
	uint64_t key;
	bool lacks_slot; /* the index had no room for it */
	pid_t own_tid;	 /* what gettid() returns there, once that is needed */
	bool is_counted; /* among the threads that can run, under this thread pointer */
	uint64_t thread_pointer;
};

struct ring_index {
	uint64_t offset; /* in the region */
	uint64_t runtime_address;
	unsigned int bits;
	struct writer **owners; /* of each slot; NULL unless the target maps the region */
	struct map sharers;	/* by thread pointer: how many threads that can run have it */
	size_t running;		/* how many threads can run */
	uintptr_t running_sum;	/* the sum of their writers' addresses, which names a sole one */
};

struct ring_mapping {
	uint64_t header; /* runtime addresses, or 0 */
	uint64_t spare_page;
	uint64_t end;		       /* the offset of the spare page in the region */
	VEC(struct code_range) ranges; /* all that the target maps but the spare page */
	uint64_t refused_at;	       /* when the target last could not map more */
};

/* What outlasts a region. */
struct ring_delay {
	struct beacon *beacon; /* or NULL */
	bool wants_beacon;     /* for the sake of its children */
	bool has_tried_beacon;
	bool is_allowed; /* nothing has needed rings yet, or put them at risk */
	bool is_on;	 /* the link leads to the beacon, and a hit has to wait */
};

struct rings {
	struct region region;
	int fd;
	uint64_t id; /* 0 until the host has been told of them */
	struct pool pool;
	VEC(struct writer *) writers;

	/* These are empty unless the target maps the rings, as jumps need. */
	uint64_t link; /* the runtime address of the private page by which trampolines find them */
	struct ring_mapping mapping;
	struct ring_index index;
	struct robust_list *liveness; /* its node on the monitor's list */
	bool starts_over;	      /* the next rebuild is to trade the region for a new one */
	uint64_t repeated_at;	      /* when we last repeated a call that they had made fail */
	struct ring_delay delay;
};

/* Whether there are any, mapped in the target or not. */
static inline bool rings_exist(const struct rings *rings)
{
	return rings->region.header;
}

/* Counts lost hits that have no ring to be counted in. */
static inline void rings_count_lost(const struct rings *rings, uint32_t count)
{
	__atomic_fetch_add(&rings->region.ledger->lost, count, __ATOMIC_RELEASE);
}
