/*
 * A quick way to fill a chunk that has just been mapped. A write to the target's memory has the
 * kernel zero a page of the chunk's memfd, and then copy it. But a private mapping shows its file
 * wherever it has not been written to, so new pages can go to the memfd itself.
 *
 * Each page goes there at most once, before anything uses it. So a child that shares the memfd
 * never sees a change in what it uses.
 */
#pragma once

#include "base/range.h"

/* All zeroes stands for none. */
struct fresh_chunk {
	uint64_t start;
	int fd;
	struct code_range untouched[2]; /* whole pages: of the front, and of the trampolines */
};

/* Takes over `fd`, and lets go of an earlier chunk. Each part is written from its start onwards. */
void fresh_chunk_begin(struct fresh_chunk *fresh, uint64_t start, int fd, struct code_range front,
		       struct code_range trampolines);

/*
 * Has to hear of every write to those parts. Returns the run of the bytes that it has written,
 * which may be empty; the caller writes what lies before and after that to the target's memory.
 */
struct code_range fresh_chunk_write(struct fresh_chunk *fresh, uint64_t runtime_address,
				    const uint8_t *bytes, size_t size);

void fresh_chunk_end(struct fresh_chunk *fresh);
