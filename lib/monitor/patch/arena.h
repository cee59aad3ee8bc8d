/*
 * The arena is the target's memory for our code, in chunks near the code that jumps there. This is
 * the monitor's copy of it; arena_alloc.h makes it grow, and arena_sync.h writes it to the target.
 *
 *	header | runtime | blocks of relocated code ... | trampolines ...
 *	`------------------- the front ----------------'
 *
 * A signal frame may point into relocated code for ever, so a block is never overwritten. Only its
 * gates and links change. It is found again by the instructions that it holds, in a later attach
 * too. Nothing points into a trampoline once the threads are moved out, so trampolines are thrown
 * away whenever anything changes.
 */
#pragma once

#include "arch/code.h"
#include "base/map.h"
#include "base/range.h"
#include "base/vec.h"
#include "monitor/patch/fresh_chunk.h"

/* Each chunk near some code is as large as all the earlier ones there, within these bounds. */
#define SMALLEST_CHUNK (UINT64_C(64) << 10)
#define LARGEST_CHUNK (UINT64_C(16) << 20)

#define RUNTIME_OFFSET 64

struct chunk {
	uint64_t start;
	uint64_t size;
	struct bytes front;	   /* our copy of all but the trampolines */
	size_t front_written;	   /* the target has the same up to here */
	VEC(uint32_t) blocks;	   /* the offsets of their headers, ascending */
	size_t ordered_blocks;	   /* so many of the first ascend by their original addresses too */
	struct code_range origins; /* the original address of each block lies in here */
	struct bytes trampolines;  /* those that are not written yet */
	size_t trampolines_written;
	size_t first_trampoline; /* how many bytes before it are free again */

	/* These are 0 unless a draft is being planned. */
	size_t front_in_use;	   /* the gates up to here stay as they are */
	size_t trampolines_in_use; /* where those of the plan in force end */
	size_t draft_start; /* where the draft's begin: after those, or else at 0 and before them */

	void *owners; /* of `front` and `blocks`, as in base/shared.h; NULL until a fork */
};

struct arena {
	struct decoder *decoder;
	VEC(struct chunk) chunks;
	/* The headers' offsets of the blocks that are out of order, by a hash of chunk and code. */
	struct map blocks;
	void *owners;	   /* of `blocks` */
	bool lacks_memory; /* a change of a front has been lost */

	/* These spare a plan of many sites a look at all the chunks for each. */
	struct code_range without_blocks; /* original addresses at which no block starts */
	size_t last_used;		  /* the position of a chunk */
	struct fresh_chunk fresh;	  /* only during a draft */
};

/* A block of relocated code, and the instructions that it stands for. */
struct relocated_block {
	uint64_t address;
	struct instruction instructions[RELOCATED_MAX_INSTRUCTIONS];
	size_t count;
	struct relocated_code relocated;
};

/* The chunk around an address, or NULL. */
struct chunk *arena_chunk(const struct arena *arena, uint64_t runtime_address);

/* The block around an address. */
bool arena_relocated_at(const struct arena *arena, uint64_t runtime_address,
			struct relocated_block *out);

/* False if no chunk has a block for the instructions at this original address. */
bool arena_may_have_block(struct arena *arena, uint64_t start);

/* These fill in the rest of a block from its instructions: one that the chunk has, or a new one. */
bool arena_find_block(const struct arena *arena, const struct chunk *chunk,
		      struct relocated_block *block);
int arena_append_block(struct arena *arena, struct chunk *chunk, struct relocated_block *block,
		       struct error *err);

/* Takes in the blocks of a front that was read from the target. False if it is damaged. */
bool arena_index_front(struct arena *arena, struct chunk *chunk);

/* Points a gate at a trampoline, or with 0 lets threads straight through. */
void arena_set_gate(struct arena *arena, uint64_t gate, uint64_t trampoline);

/* Leads an exit of relocated code, given by the address of its distance, to `target`. */
void arena_set_exit(struct arena *arena, uint64_t exit, uint64_t target);

/* Notes the stage of a patch in the block around an address, for a monitor that comes later. */
void arena_set_stage(struct arena *arena, uint64_t runtime_address, uint8_t stage);

/* The gate before the block's instruction with this original address, or 0. */
uint64_t relocated_block_gate(const struct relocated_block *block, uint64_t address);

/* Has to come before a change of `front` that is not made here. False if memory ran out. */
MUST_CHECK bool chunk_own_front(struct chunk *chunk);

/* For a fork. The two share the front of each chunk until either changes it. A draft stays behind.
 */
MUST_CHECK bool arena_share(struct arena *to, struct arena *from, bool has_draft);
void arena_free(struct arena *arena);

/* How many bytes of a chunk of this size are kept for its front. */
uint64_t chunk_front_room(uint64_t chunk_size);

/* Puts the runtime in our copy of the front. */
int chunk_start_front(struct chunk *chunk, struct error *err);

/* The runtime addresses of its runtime, and of the trampoline that comes next. */
uint64_t chunk_runtime(const struct chunk *chunk);
uint64_t chunk_next_trampoline(const struct chunk *chunk);

/* A draft takes the larger of the two parts that the trampolines in force leave free. */
void chunk_begin_draft(struct chunk *chunk);

/* Frees the room of the draft's trampolines, or if it is adopted then that of the others. */
void chunk_end_draft(struct chunk *chunk, bool is_adopted);

bool chunk_has_room(const struct chunk *chunk, size_t trampoline_room);

struct block_origin {
	uint64_t start;	    /* of the first instruction that the block stands for */
	uint64_t relocated; /* of its code */
	uint8_t length;	    /* of those instructions */
	uint8_t stage;
};

struct block_origin chunk_block_origin(const struct chunk *chunk, uint32_t offset);

void chunk_free(struct chunk *chunk);
