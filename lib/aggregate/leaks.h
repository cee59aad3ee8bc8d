/*
 * The blocks that each process has allocated and not freed.
 *
 * Allocators call each other, as operator new calls malloc. The inner one returns first, with the
 * same address or one just before it, and the outer one's block then takes its place. A block
 * belongs to the process that allocated it, so a forked child starts with none.
 */
#pragma once

#include "aggregate/tally.h"

/* All zeroes is ready for use. */
struct leaks {
	struct map heaps; /* by pid */
	size_t block_count;
};

/*
 * Takes the merge's hit of an allocator. A new block is followed only if it is wanted. The tally's
 * rows are the places that allocate, and count the blocks of the processes that have exited.
 */
void leaks_take_hit(struct leaks *leaks, struct tally *tally, struct feed *feed, bool is_wanted);

/* An exec frees all blocks, and an exit leaves them in the rows. A pid of 0 stands for all. */
void leaks_end(struct leaks *leaks, struct tally *tally, pid_t pid, enum cause cause,
	       uint64_t time);

/* Adds the blocks of the processes that still run to other rows. */
void leaks_add_open(const struct leaks *leaks, struct tally *tally, struct rows *rows,
		    uint64_t time);
