/*
 * Handing out a region's rings. The pool keeps its own account of them, and takes nothing from the
 * shared memory but the reader's word that a ring is free. Rings are numbered from 1, and 0 is
 * none.
 */
#pragma once

#include "base/vec.h"
#include "shm/region.h"

#define RING_SIZE_CLASSES 32

struct pooled_ring {
	uint64_t control; /* offsets in the region */
	uint64_t data;
	uint64_t size;
	uint64_t target_bias; /* an offset plus this is an address in the target */
	bool is_mapped;	      /* if not, only the monitor can write to it */
	uint32_t next;	      /* in the list of free or of closed rings */
};

struct pool {
	struct region *region;
	int fd; /* the region's file, which is lent; or -1 for private memory */
	VEC(struct pooled_ring) rings;
	uint32_t free[2][RING_SIZE_CLASSES]; /* by `is_mapped`, and by log2 of the size */
	uint32_t made[RING_SIZE_CLASSES];
	uint32_t first_closed, last_closed;
	uint64_t end;	       /* the offset up to which the region is given out */
	uint64_t busy_bytes;   /* the size of the rings that are open, or not yet read */
	uint64_t closed_bytes; /* the size of those that are closed and not yet read */
};

/* A part of the region, for rings of one size or for an index. */
struct batch {
	uint64_t offset;
	uint64_t size;
	uint64_t ring_size;
	uint32_t count;
};

void pool_init(struct pool *pool, struct region *region, int fd);

/* Sets whole pages aside. False if the region is used up, or if memory ran out. */
bool pool_reserve(struct pool *pool, uint64_t size, struct batch *out);

/* Sets pages aside for `count` rings, or if that is 0 for as many as the demand so far suggests. */
bool pool_reserve_rings(struct pool *pool, uint64_t ring_size, uint32_t count, struct batch *out);

/* Takes back the latest reservation. */
void pool_cancel(struct pool *pool, const struct batch *batch);

/* Allocates pages here, so that they are charged to this process and not to whoever writes them. */
bool pool_allocate(const struct pool *pool, uint64_t offset, uint64_t size);

/* Makes the batch's rings free. `target_address` is 0 if the target does not map it. */
void pool_add(struct pool *pool, const struct batch *batch, uint64_t target_address);

/* Takes back the closed rings that the reader is done with. */
void pool_collect(struct pool *pool);

static inline bool pool_has_free(const struct pool *pool, uint64_t ring_size, bool is_mapped)
{
	return pool->free[is_mapped][__builtin_ctzll(ring_size)];
}

/*
 * Opens a free ring for a thread, and closes the one that it had before, if any. Returns 0, and
 * changes nothing, if there is no such ring or no memory for it.
 */
uint32_t pool_open(struct pool *pool, uint64_t ring_size, bool is_mapped, pid_t pid, pid_t tid,
		   uint32_t predecessor);

/* Closes the ring of a thread that has ended. */
void pool_close(struct pool *pool, uint32_t number);

static inline const struct pooled_ring *pool_ring(const struct pool *pool, uint32_t number)
{
	return &pool->rings.items[number - 1];
}

/* The view is valid until the next reservation. */
struct ring_view pool_view(const struct pool *pool, uint32_t number);

void pool_free(struct pool *pool);
