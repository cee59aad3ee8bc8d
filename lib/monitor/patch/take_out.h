/*
 * Taking patches out of an address space, while its world is stopped. The monitor can be killed
 * between any two steps, so our code is only overwritten once nothing leads to it.
 */
#pragma once

#include "monitor/process/address_space.h"

/* Restores the code and the semaphores, and takes the threads out of the arena. */
void take_out_patches(struct address_space *space);

/* Does that, and forgets all that was armed. */
void take_out_all(struct address_space *space);

/*
 * Takes out and forgets the patches around these runtime addresses, at a cost that does not grow
 * with the number of patches. `ranges` gets what is to be planned again, sorted and disjoint.
 * Returns false if memory ran out.
 */
MUST_CHECK bool take_out_around(struct address_space *space, const uint64_t *addresses,
				size_t count, struct code_ranges *ranges);

/* Puts back the code in a range that no thread is in. For this the threads need not be stopped. */
void take_out_range(const struct address_space *space, struct code_range range);

/* Forgets what was armed in a module that is gone. Its trampolines stay until the next rebuild. */
void take_out_unmapped(struct address_space *space, const struct code_range *extent);
