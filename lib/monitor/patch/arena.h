/*
 * The target's memory for our code, in chunks near the code that jumps there. Each chunk has a
 * header, the runtime routines, bodies and trampolines.
 *
 * A signal frame may point into a body for ever, so bodies are never overwritten; each is found
 * again by the instructions that it holds, in a later attach too. Nothing points into a trampoline
 * once the threads are moved out, so captures are thrown away whenever anything changes.
 */
#pragma once

#include "arch/code.h"
#include "base/map.h"
#include "elf/object.h"
#include "shm/arena_name.h"

struct injection;
struct address_space;

struct chunk {
	uint64_t start;
	uint64_t size;
	struct bytes front;	  /* our copy of all but the trampolines */
	size_t front_written;	  /* the target has the same up to here */
	VEC(uint32_t) blocks;	  /* offsets of their headers, ascending */
	struct bytes trampolines; /* not written yet */
	size_t trampolines_written;
};

struct arena {
	VEC(struct chunk) chunks;
	struct map blocks; /* hash of chunk, start and bytes -> offset of the header */
};

/* A body, and the instructions that it stands for. */
struct relocated_block {
	uint64_t address;
	struct instruction instructions[RELOCATED_MAX_INSTRUCTIONS];
	size_t count;
	struct body body;
};

/* Takes over the chunks of earlier attaches, and takes out the jumps of a monitor that was killed.
 */
void arena_adopt(struct address_space *space);

/*
 * Fills in the body for moved->instructions, which lie in `module`, in a chunk that has room for
 * captures of `trampoline_room` bytes. If that is not 0, a jump from the instructions reaches it.
 */
int arena_add_relocated(struct address_space *space, struct injection *injection,
			const struct code_range *module, size_t trampoline_room,
			struct relocated_block *block, struct error *err);

/*
 * Zeroed memory among the trampolines, which goes when they do; in a chunk near that code, if any
 * is given. It is aligned to a cache line. 0 if there is no room.
 */
uint64_t arena_add_data(struct address_space *space, struct injection *injection,
			const struct code_range *near, size_t size);

/* Makes sure that there is a chunk, for its runtime routines, if one can be had. */
void arena_need_runtime(struct address_space *space, struct injection *injection);

struct chunk *arena_chunk(const struct arena *arena, uint64_t runtime_address);
uint64_t chunk_runtime(const struct chunk *chunk);
uint64_t chunk_next_trampoline(const struct chunk *chunk);
bool chunk_has_room(const struct chunk *chunk, size_t trampoline_room);

/* The body around an address. */
bool arena_relocated_at(const struct address_space *space, uint64_t runtime_address,
			struct relocated_block *out);

/* Changes our copy of a gate, which arena_write() then sends. */
void arena_set_gate(struct arena *arena, uint64_t gate, uint64_t trampoline);

/* Opens all gates and forgets all trampolines. No thread may be in one. */
bool arena_clear(struct address_space *space);

bool arena_write(struct address_space *space);

/* Marks the chunks as free for a later attach. */
void arena_release(struct address_space *space);

MUST_CHECK bool arena_copy(struct arena *to, const struct arena *from);
void arena_free(struct arena *arena);
