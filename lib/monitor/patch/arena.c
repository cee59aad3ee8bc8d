#include "monitor/patch/arena.h"

#include <assert.h>

#include "base/shared.h"
#include "runtime/image.h"

#define BLOCKS_OFFSET 16384

struct relocated_header {
	uint64_t start;
	uint16_t size; /* of the block, with this header and the padding */
	uint8_t length;
	uint8_t stage;
	uint8_t unused[4];
	uint8_t original[RELOCATED_MAX_ORIGINAL];
};

/* The trampolines follow the front. */
uint64_t chunk_front_room(uint64_t chunk_size)
{
	return BLOCKS_OFFSET + chunk_size / 4;
}

struct chunk *arena_chunk(const struct arena *arena, uint64_t runtime_address)
{
	/* What is being planned lies in the latest. */
	for (size_t i = arena->chunks.count; i-- > 0;)
		if (runtime_address - arena->chunks.items[i].start < arena->chunks.items[i].size)
			return &arena->chunks.items[i];
	return NULL;
}

uint64_t chunk_runtime(const struct chunk *chunk)
{
	return chunk->start + RUNTIME_OFFSET;
}

uint64_t chunk_next_trampoline(const struct chunk *chunk)
{
	return chunk->start + chunk_front_room(chunk->size) + chunk->trampolines_written +
	       chunk->trampolines.count;
}

void chunk_begin_draft(struct chunk *chunk)
{
	size_t room_after = chunk->start + chunk->size - chunk_next_trampoline(chunk);

	chunk->front_in_use = chunk->front.count;
	chunk->trampolines_in_use = chunk->trampolines_written;
	if (chunk->first_trampoline > room_after)
		chunk->trampolines_written = 0;
	chunk->draft_start = chunk->trampolines_written;
}

void chunk_end_draft(struct chunk *chunk, bool is_adopted)
{
	if (!is_adopted) {
		chunk->trampolines.count = 0;
		chunk->trampolines_written = chunk->trampolines_in_use;
	} else if (chunk->trampolines_written == chunk->draft_start) {
		chunk->first_trampoline = chunk->trampolines_written = 0;
	} else {
		chunk->first_trampoline = chunk->draft_start;
	}
	chunk->front_in_use = chunk->trampolines_in_use = chunk->draft_start = 0;
}

bool chunk_has_room(const struct chunk *chunk, size_t trampoline_room)
{
	uint64_t end = chunk->draft_start < chunk->trampolines_in_use
			       ? chunk_front_room(chunk->size) + chunk->first_trampoline
			       : chunk->size;

	return chunk_next_trampoline(chunk) + trampoline_room <= chunk->start + end;
}

void chunk_free(struct chunk *chunk)
{
	if (shared_leave(&chunk->owners)) {
		vec_free(&chunk->front);
		vec_free(&chunk->blocks);
	}
	vec_free(&chunk->trampolines);
}

bool chunk_own_front(struct chunk *chunk)
{
	struct chunk copy = {0};

	if (!shared_is_with_others(chunk->owners))
		return true;
	if (!bytes_append(&copy.front, chunk->front.items, chunk->front.count) ||
	    !vec_copy(&copy.blocks, &chunk->blocks)) {
		chunk_free(&copy);
		return false;
	}
	shared_leave(&chunk->owners);
	chunk->front = copy.front;
	chunk->blocks = copy.blocks;
	return true;
}

static bool own_index(struct arena *arena)
{
	struct map copy = {0};

	if (!shared_is_with_others(arena->owners))
		return true;
	if (!map_copy(&copy, &arena->blocks))
		return false;
	shared_leave(&arena->owners);
	arena->blocks = copy;
	return true;
}

/* ---- Relocated code ---- */

static struct relocated_header header_at(const struct chunk *chunk, size_t offset)
{
	struct relocated_header header;

	memcpy(&header, chunk->front.items + offset, sizeof(header));
	return header;
}

static uint64_t key_of(const struct chunk *chunk, const struct relocated_header *header)
{
	return hash_bytes(hash_bytes(chunk->start, &header->start, sizeof(header->start)),
			  header->original, header->length);
}

static bool index_block(struct arena *arena, struct chunk *chunk, size_t offset)
{
	struct relocated_header header = header_at(chunk, offset);
	bool is_in_order =
		chunk->ordered_blocks == chunk->blocks.count && header.start >= chunk->origins.end;

	if (!(is_in_order || (own_index(arena) &&
			      map_put_index(&arena->blocks, key_of(chunk, &header), offset))) ||
	    !vec_push(&chunk->blocks, (uint32_t)offset))
		return false;
	chunk->ordered_blocks += is_in_order;
	chunk->origins.start =
		chunk->blocks.count > 1 ? MIN(chunk->origins.start, header.start) : header.start;
	chunk->origins.end = MAX(chunk->origins.end, header.start + 1);
	if (code_range_has(&arena->without_blocks, header.start))
		arena->without_blocks.start = header.start + 1;
	return true;
}

bool arena_may_have_block(struct arena *arena, uint64_t start)
{
	struct code_range gap = {start, UINT64_MAX};

	if (code_range_has(&arena->without_blocks, start))
		return false;
	vec_each(chunk, &arena->chunks) {
		if (code_range_has(&chunk->origins, start))
			return true;
		if (chunk->origins.start > start)
			gap.end = MIN(gap.end, chunk->origins.start);
	}
	arena->without_blocks = gap;
	return false;
}

/* Gives the offset of the one block that may have this header's code. */
static bool look_up(const struct arena *arena, const struct chunk *chunk,
		    const struct relocated_header *wanted, size_t *offset)
{
	size_t low = 0, high = chunk->ordered_blocks;

	if (map_get_index(&arena->blocks, key_of(chunk, wanted), offset) &&
	    *offset + sizeof(*wanted) <= chunk->front.count)
		return true;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (header_at(chunk, chunk->blocks.items[middle]).start <= wanted->start)
			low = middle + 1;
		else
			high = middle;
	}
	*offset = low ? chunk->blocks.items[low - 1] : 0;
	return low;
}

static bool rebuild_block(const struct arena *arena, const struct chunk *chunk, size_t offset,
			  struct relocated_block *out)
{
	struct relocated_header header = header_at(chunk, offset);

	out->address = chunk->start + offset + sizeof(header);
	out->count = 0;
	for (size_t at = 0; at < header.length; at += out->instructions[out->count++].length)
		if (out->count == RELOCATED_MAX_INSTRUCTIONS ||
		    !decode(arena->decoder, header.original + at, header.length - at,
			    header.start + at, &out->instructions[out->count]))
			return false;
	return relocated_build(out->instructions, out->count, out->address, &out->relocated) &&
	       sizeof(header) + out->relocated.size <= header.size;
}

/* The offset of the header of the block around an address, or 0. */
static size_t block_around(const struct chunk *chunk, uint64_t runtime_address)
{
	if (!chunk || runtime_address - chunk->start >= chunk->front.count)
		return 0;

	size_t low = 0, high = chunk->blocks.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (chunk->blocks.items[middle] <= runtime_address - chunk->start)
			low = middle + 1;
		else
			high = middle;
	}
	return low > 0 ? chunk->blocks.items[low - 1] : 0;
}

bool arena_relocated_at(const struct arena *arena, uint64_t runtime_address,
			struct relocated_block *out)
{
	const struct chunk *chunk = arena_chunk(arena, runtime_address);
	size_t offset = block_around(chunk, runtime_address);

	return offset && rebuild_block(arena, chunk, offset, out);
}

uint64_t relocated_block_gate(const struct relocated_block *block, uint64_t address)
{
	for (size_t i = 0; i + 1 < block->relocated.point_count; i++) {
		const struct relocated_point *point = &block->relocated.points[i];

		if (point[1].address == address && point[1].hit_recorded)
			return block->address + point->offset;
	}
	return 0;
}

static struct relocated_header header_for(const struct relocated_block *block)
{
	struct relocated_header header = {.start = block->instructions[0].address};

	for (size_t i = 0; i < block->count; i++) {
		const struct instruction *instruction = &block->instructions[i];

		memcpy(header.original + header.length, instruction->bytes, instruction->length);
		header.length += instruction->length;
	}
	return header;
}

/* A draft may take a block that is in use, whose gates and exits are set for the plan in force. */
static bool is_as_built(const struct chunk *chunk, size_t offset,
			const struct relocated_code *built)
{
	uint8_t code[RELOCATED_MAX_SIZE];
	bool is_in_use = offset < chunk->front_in_use;

	memcpy(code, chunk->front.items + offset, built->size);
	for (size_t i = 0; is_in_use && i + 1 < built->point_count; i++) {
		size_t gate = built->points[i].offset;

		if (built->points[i + 1].hit_recorded && !built->points[i].hit_recorded)
			memcpy(code + gate, built->code + gate, patch_sizes()->jump);
	}
	for (size_t i = 0; is_in_use && i < built->exit_count; i++)
		memcpy(code + built->exits[i].offset, built->code + built->exits[i].offset,
		       sizeof(uint32_t));
	return memcmp(code, built->code, built->size) == 0;
}

bool arena_find_block(const struct arena *arena, const struct chunk *chunk,
		      struct relocated_block *block)
{
	struct relocated_header wanted = header_for(block);
	size_t offset;

	if (!look_up(arena, chunk, &wanted, &offset))
		return false;

	struct relocated_header header = header_at(chunk, offset);

	block->address = chunk->start + offset + sizeof(header);
	return header.start == wanted.start && header.length == wanted.length &&
	       memcmp(header.original, wanted.original, header.length) == 0 &&
	       relocated_build(block->instructions, block->count, block->address,
			       &block->relocated) &&
	       sizeof(header) + block->relocated.size <= header.size &&
	       is_as_built(chunk, offset + sizeof(header), &block->relocated);
}

int arena_append_block(struct arena *arena, struct chunk *chunk, struct relocated_block *block,
		       struct error *err)
{
	static const uint8_t padding[16];
	struct relocated_header header = header_for(block);
	size_t offset = chunk->front.count;

	block->address = chunk->start + offset + sizeof(header);
	if (!relocated_build(block->instructions, block->count, block->address, &block->relocated))
		return fail(err, ENOTSUP, "an instruction there cannot run at another address");

	size_t used = sizeof(header) + block->relocated.size;

	header.size = (uint16_t)align_up(used, sizeof(padding));
	if (chunk_own_front(chunk) && bytes_append(&chunk->front, &header, sizeof(header)) &&
	    bytes_append(&chunk->front, block->relocated.code, block->relocated.size) &&
	    bytes_append(&chunk->front, padding, header.size - used) &&
	    index_block(arena, chunk, offset))
		return 0;
	chunk->front.count = offset;
	return fail_memory(err);
}

bool arena_index_front(struct arena *arena, struct chunk *chunk)
{
	size_t size = chunk->front.count;

	if (size < BLOCKS_OFFSET)
		return false;
	for (size_t offset = BLOCKS_OFFSET; offset < size;) {
		if (size - offset < sizeof(struct relocated_header))
			return false;

		struct relocated_header header = header_at(chunk, offset);

		if (header.size <= sizeof(header) || header.size > size - offset ||
		    header.length > RELOCATED_MAX_ORIGINAL || !index_block(arena, chunk, offset))
			return false;
		offset += header.size;
	}
	return true;
}

struct block_origin chunk_block_origin(const struct chunk *chunk, uint32_t offset)
{
	struct relocated_header header = header_at(chunk, offset);

	return (struct block_origin){header.start, chunk->start + offset + sizeof(header),
				     header.length, header.stage};
}

/* ---- Chunks ---- */

int chunk_start_front(struct chunk *chunk, struct error *err)
{
	size_t size;
	const uint8_t *code = runtime_code(&size);

	static_assert(RUNTIME_OFFSET + RUNTIME_MAX_SIZE <= BLOCKS_OFFSET,
		      "a chunk has room for the runtime");
	if (chunk->front.count < BLOCKS_OFFSET) {
		if (!vec_reserve(&chunk->front, BLOCKS_OFFSET))
			return fail_memory(err);
		memset(chunk->front.items, 0, BLOCKS_OFFSET);
		chunk->front.count = BLOCKS_OFFSET;
	}
	memcpy(chunk->front.items + RUNTIME_OFFSET, code, size);
	return 0;
}

static void change_front(struct arena *arena, struct chunk *chunk, size_t offset, const void *bytes,
			 size_t size)
{
	if (offset < chunk->front_in_use)
		return;
	if (!chunk_own_front(chunk) || !chunk->front.items) {
		arena->lacks_memory = true;
		return;
	}
	memcpy(chunk->front.items + offset, bytes, size);
	chunk->front_written = MIN(chunk->front_written, offset);
}

void arena_set_gate(struct arena *arena, uint64_t gate, uint64_t trampoline)
{
	struct chunk *chunk = arena_chunk(arena, gate);
	uint8_t code[PATCH_MAX];

	if (trampoline)
		patch_jump(code, gate, trampoline);
	else
		patch_open_gate(code);
	change_front(arena, chunk, gate - chunk->start, code, patch_sizes()->jump);
}

void arena_set_exit(struct arena *arena, uint64_t exit, uint64_t target)
{
	struct chunk *chunk = arena_chunk(arena, exit);
	uint32_t distance = (uint32_t)(target - (exit + sizeof(distance)));

	change_front(arena, chunk, exit - chunk->start, &distance, sizeof(distance));
}

void arena_set_stage(struct arena *arena, uint64_t runtime_address, uint8_t stage)
{
	struct chunk *chunk = arena_chunk(arena, runtime_address);

	change_front(arena, chunk,
		     block_around(chunk, runtime_address) +
			     offsetof(struct relocated_header, stage),
		     &stage, sizeof(stage));
}

/* The gates of a draft's own blocks lead to trampolines that the child knows nothing of. */
static void leave_draft_behind(struct chunk *copy)
{
	copy->front.count = MAX(copy->front_in_use, BLOCKS_OFFSET);
	copy->front_written = MIN(copy->front_written, copy->front.count);
	while (copy->blocks.count &&
	       copy->blocks.items[copy->blocks.count - 1] >= copy->front.count)
		copy->blocks.count--;
	copy->ordered_blocks = MIN(copy->ordered_blocks, copy->blocks.count);
	chunk_end_draft(copy, false);
}

bool arena_share(struct arena *to, struct arena *from, bool has_draft)
{
	if (!vec_reserve(&to->chunks, from->chunks.count) || !shared_begin(&from->owners))
		return false;
	to->blocks = from->blocks;
	to->owners = shared_hold(from->owners);
	vec_each(chunk, &from->chunks) {
		if (!shared_begin(&chunk->owners))
			return false;

		struct chunk *copy = &to->chunks.items[to->chunks.count++];

		*copy = *chunk;
		copy->trampolines = (struct bytes){0};
		if (has_draft)
			leave_draft_behind(copy);
		shared_hold(copy->owners);
	}
	return true;
}

void arena_free(struct arena *arena)
{
	vec_each(chunk, &arena->chunks)
		chunk_free(chunk);
	vec_free(&arena->chunks);
	fresh_chunk_end(&arena->fresh);
	if (shared_leave(&arena->owners))
		map_free(&arena->blocks);
	arena->blocks = (struct map){0};
}
