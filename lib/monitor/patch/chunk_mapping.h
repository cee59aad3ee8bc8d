/* Where a chunk of the arena can lie in a target's address space, and mapping it there. */
#pragma once

#include "monitor/ptrace/inject.h"

/* Whether a jump from anywhere in `code` gets to all of such a chunk. */
bool chunk_reaches(uint64_t chunk_start, uint64_t size, const struct code_range *code);

/* Free addresses within reach of `code`, or anywhere if that is NULL. 0 if there are none. */
uint64_t chunk_find_place(const struct maps *maps, uint64_t size, const struct code_range *code);

int chunk_map(struct injection *injection, const struct chunk *chunk, struct error *err);

/* The same, and gives a descriptor of the chunk's memfd; or -1 if it has none. */
int chunk_map_keeping_file(struct injection *injection, const struct chunk *chunk, int *own_fd,
			   struct error *err);
