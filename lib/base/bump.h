/*
 * A bump allocator, for many small things that are all freed together. It is quicker than malloc(),
 * and leaves no small holes among what lives longer. All zeroes is an empty one.
 */
#pragma once

#include "base/util.h"

struct bump {
	struct bump_block *last;
	size_t used; /* of that block */
};

/* Room that is aligned as a pointer is, and not zeroed; or NULL if memory ran out. */
void *bump_take(struct bump *bump, size_t size);
void *bump_copy(struct bump *bump, const void *data, size_t size);

/* Leaves it empty. */
void bump_free(struct bump *bump);
