/* Finding room in the arena, and having the target map a new chunk if there is none. */
#pragma once

#include "monitor/ptrace/inject.h"

/*
 * Fills in the relocated code for block->instructions, which lie in `module`, in a chunk that has
 * `trampoline_room` bytes for trampolines. If that is not 0, a jump from the instructions reaches
 * it. With no `injection`, only the chunks that exist are tried, and if none will do then
 * space->code_reader->needs_stop is set.
 */
int arena_add_relocated(struct address_space *space, struct injection *injection,
			const struct code_range *module, size_t trampoline_room,
			struct relocated_block *block, struct error *err);

/*
 * Zeroed memory among the trampolines, which goes when they do. It is aligned to a cache line, and
 * lies near that code if any is given. Returns its address, or 0 if there is no room.
 */
uint64_t arena_add_data(struct address_space *space, struct injection *injection,
			const struct code_range *near, size_t size);

/* Makes sure that there is a chunk, for the sake of its runtime, if one can be had near that
 * runtime address. */
void arena_need_runtime(struct address_space *space, struct injection *injection, uint64_t near);
