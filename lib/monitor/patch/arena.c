#include "monitor/patch/arena.h"

#include <assert.h>

#include "monitor/patch/chunk_mapping.h"
#include "monitor/ptrace/thread.h"

#define MIB (UINT64_C(1) << 20)

/* Each chunk near some code is as large as all the earlier ones there, within these bounds. */
#define SMALLEST_CHUNK (MIB / 16)
#define LARGEST_CHUNK MIB

#define CACHE_LINE 64
#define RUNTIME_OFFSET 64
#define BLOCKS_OFFSET 8192

/* Change it with the layout, or with the code that relocated_build() makes. */
#define CHUNK_MAGIC UINT64_C(0x0265636172746473)

struct chunk_header {
	uint64_t magic;
	uint32_t size;
	uint32_t front_size;
	uint32_t in_use; /* if its monitor is gone and this is set, threads may be anywhere in it */
	uint32_t unused;
};

struct relocated_header {
	uint64_t start;
	uint16_t size; /* with this header and the padding */
	uint8_t length;
	uint8_t unused[5];
	uint8_t original[RELOCATED_MAX_ORIGINAL];
};

/* The trampolines follow the front. */
static uint64_t front_room(uint64_t chunk_size)
{
	return BLOCKS_OFFSET + chunk_size / 4;
}

struct chunk *arena_chunk(const struct arena *arena, uint64_t runtime_address)
{
	vec_each(chunk, &arena->chunks)
		if (runtime_address - chunk->start < chunk->size)
			return chunk;
	return NULL;
}

uint64_t chunk_runtime(const struct chunk *chunk)
{
	return chunk->start + RUNTIME_OFFSET;
}

uint64_t chunk_next_trampoline(const struct chunk *chunk)
{
	return chunk->start + front_room(chunk->size) + chunk->trampolines_written +
	       chunk->trampolines.count;
}

bool chunk_has_room(const struct chunk *chunk, size_t trampoline_room)
{
	return chunk_next_trampoline(chunk) + trampoline_room <= chunk->start + chunk->size;
}

static void chunk_free(struct chunk *chunk)
{
	vec_free(&chunk->front);
	vec_free(&chunk->blocks);
	vec_free(&chunk->trampolines);
}

/* ---- Bodies ---- */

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

	return map_put_index(&arena->blocks, key_of(chunk, &header), offset) &&
	       vec_push(&chunk->blocks, (uint32_t)offset);
}

static bool rebuild_block(const struct address_space *space, const struct chunk *chunk,
			  size_t offset, struct relocated_block *out)
{
	struct relocated_header header = header_at(chunk, offset);

	out->address = chunk->start + offset + sizeof(header);
	out->count = 0;
	for (size_t at = 0; at < header.length; at += out->instructions[out->count++].length)
		if (out->count == RELOCATED_MAX_INSTRUCTIONS ||
		    !decode(space->monitor->registry.decoder, header.original + at,
			    header.length - at, header.start + at, &out->instructions[out->count]))
			return false;
	return relocated_build(out->instructions, out->count, out->address, &out->body) &&
	       sizeof(header) + out->body.size <= header.size;
}

bool arena_relocated_at(const struct address_space *space, uint64_t runtime_address,
			struct relocated_block *out)
{
	const struct chunk *chunk = arena_chunk(&space->arena, runtime_address);

	if (!chunk || runtime_address - chunk->start >= chunk->front.count)
		return false;

	size_t low = 0, high = chunk->blocks.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (chunk->blocks.items[middle] <= runtime_address - chunk->start)
			low = middle + 1;
		else
			high = middle;
	}
	return low > 0 && rebuild_block(space, chunk, chunk->blocks.items[low - 1], out);
}

static bool find_block(struct address_space *space, const struct chunk *chunk,
		       const struct relocated_header *wanted, struct relocated_block *block)
{
	size_t offset;

	if (!map_get_index(&space->arena.blocks, key_of(chunk, wanted), &offset) ||
	    offset + sizeof(*wanted) > chunk->front.count)
		return false;

	struct relocated_header header = header_at(chunk, offset);

	block->address = chunk->start + offset + sizeof(header);
	return header.start == wanted->start && header.length == wanted->length &&
	       memcmp(header.original, wanted->original, header.length) == 0 &&
	       relocated_build(block->instructions, block->count, block->address, &block->body) &&
	       sizeof(header) + block->body.size <= header.size &&
	       memcmp(chunk->front.items + offset + sizeof(header), block->body.code,
		      block->body.size) == 0;
}

static int append_block(struct arena *arena, struct chunk *chunk, struct relocated_header *header,
			struct relocated_block *block, struct error *err)
{
	static const uint8_t padding[16];
	size_t offset = chunk->front.count;

	block->address = chunk->start + offset + sizeof(*header);
	if (!relocated_build(block->instructions, block->count, block->address, &block->body))
		return fail(err, ENOTSUP, "an instruction there cannot run at another address");

	size_t used = sizeof(*header) + block->body.size;

	header->size = (uint16_t)align_up(used, sizeof(padding));
	if (bytes_append(&chunk->front, header, sizeof(*header)) &&
	    bytes_append(&chunk->front, block->body.code, block->body.size) &&
	    bytes_append(&chunk->front, padding, header->size - used) &&
	    index_block(arena, chunk, offset))
		return 0;
	chunk->front.count = offset;
	return fail_memory(err);
}

/* ---- Chunks ---- */

static int start_front(struct chunk *chunk, struct error *err)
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

static bool holds_trampolines(uint64_t chunk_size, size_t trampoline_room)
{
	return front_room(chunk_size) + trampoline_room <= chunk_size;
}

static uint64_t next_size(const struct arena *arena, const struct code_range *code,
			  size_t trampoline_room)
{
	uint64_t size = SMALLEST_CHUNK, nearby = 0;

	vec_each(chunk, &arena->chunks)
		if (!code || chunk_reaches(chunk->start, chunk->size, code))
			nearby += chunk->size;
	while (size < LARGEST_CHUNK && (size < nearby || !holds_trampolines(size, trampoline_room)))
		size *= 2;
	return size;
}

/* Where the addresses are crowded, a smaller chunk than was due may still find a place. */
static int place_chunk(const struct address_space *space, const struct code_range *code,
		       size_t trampoline_room, struct chunk *chunk, struct error *err)
{
	/* A process that could not spare the largest chunk needs all that it has left. */
	if (address_space_allowance(space) < LARGEST_CHUNK)
		return fail(err, ENOSPC, "the process is near the limit of its address space");
	for (chunk->size = next_size(&space->arena, code, trampoline_room);
	     chunk->size >= SMALLEST_CHUNK && holds_trampolines(chunk->size, trampoline_room);
	     chunk->size /= 2) {
		chunk->start = chunk_find_place(&space->maps, chunk->size, code);
		if (chunk->start)
			return 0;
	}
	return fail(err, ENOSPC, "the process has no free addresses near that code");
}

static int add_chunk(struct address_space *space, struct injection *injection,
		     const struct code_range *code, size_t trampoline_room, struct error *err)
{
	int result = maps_read_fd(&space->maps, space->maps_fd, err);
	struct chunk chunk = {0};

	if (result == 0)
		result = place_chunk(space, code, trampoline_room, &chunk, err);
	if (result == 0)
		result = start_front(&chunk, err);
	if (result == 0 && !vec_reserve(&space->arena.chunks, 1))
		result = fail_memory(err);
	if (result == 0)
		result = chunk_map(injection, &chunk, err);
	if (result == 0)
		space->arena.chunks.items[space->arena.chunks.count++] = chunk;
	else
		chunk_free(&chunk);
	return result;
}

/* One chunk serves all of a module, unless that is so large that few places would reach it. */
static struct code_range range_to_reach(const struct code_range *module,
					const struct relocated_block *block)
{
	uint64_t start = block->instructions[0].address;
	struct code_range range = {start, start + RELOCATED_MAX_ORIGINAL};

	if (module->end - module->start <= patch_sizes()->jump_reach / 4)
		return *module;
	for (size_t i = 0; i < block->count; i++) {
		const struct instruction *instruction = &block->instructions[i];
		uint64_t other = instruction->target ? instruction->target : instruction->near;

		if (other)
			range = (struct code_range){MIN(range.start, other),
						    MAX(range.end, other + 1)};
	}
	return range;
}

static struct chunk *chunk_for(struct arena *arena, const struct code_range *code,
			       size_t trampoline_room)
{
	vec_each(chunk, &arena->chunks)
		if ((!code || chunk_reaches(chunk->start, chunk->size, code)) &&
		    chunk_has_room(chunk, trampoline_room) &&
		    chunk->front.count + 2 * (size_t)RELOCATED_MAX_SIZE <= front_room(chunk->size))
			return chunk;
	return NULL;
}

/* Makes a chunk if there is none yet. With no `code`, any will do. */
static struct chunk *need_chunk(struct address_space *space, struct injection *injection,
				const struct code_range *code, size_t trampoline_room,
				struct error *err)
{
	struct chunk *chunk = chunk_for(&space->arena, code, trampoline_room);

	if (chunk || add_chunk(space, injection, code, trampoline_room, err) < 0)
		return chunk;
	return &space->arena.chunks.items[space->arena.chunks.count - 1];
}

int arena_add_relocated(struct address_space *space, struct injection *injection,
			const struct code_range *module, size_t trampoline_room,
			struct relocated_block *block, struct error *err)
{
	struct arena *arena = &space->arena;
	struct code_range code = range_to_reach(module, block);
	struct relocated_header header = {.start = block->instructions[0].address};

	for (size_t i = 0; i < block->count; i++) {
		const struct instruction *instruction = &block->instructions[i];

		memcpy(header.original + header.length, instruction->bytes, instruction->length);
		header.length += instruction->length;
	}
	if (!holds_trampolines(LARGEST_CHUNK, trampoline_room))
		return fail(err, E2BIG, "too many probes and fields share the site");
	vec_each(chunk, &arena->chunks)
		if ((!trampoline_room || chunk_reaches(chunk->start, chunk->size, &code)) &&
		    chunk_has_room(chunk, trampoline_room) &&
		    find_block(space, chunk, &header, block))
			return 0;

	struct chunk *chunk = need_chunk(space, injection, &code, trampoline_room, err);

	/* A breakpoint's body can do without a jump back. */
	if (!chunk && !trampoline_room && err->code == ENOSPC)
		chunk = need_chunk(space, injection, NULL, 0, err);
	return chunk ? append_block(arena, chunk, &header, block, err) : -err->code;
}

uint64_t arena_add_data(struct address_space *space, struct injection *injection,
			const struct code_range *near, size_t size)
{
	struct chunk *chunk = need_chunk(space, injection, near, size + CACHE_LINE, NULL);

	if (!chunk || !vec_reserve(&chunk->trampolines, size + CACHE_LINE))
		return 0;

	uint64_t start = align_up(chunk_next_trampoline(chunk), CACHE_LINE);
	size_t added = start - chunk_next_trampoline(chunk) + size;

	memset(chunk->trampolines.items + chunk->trampolines.count, 0, added);
	chunk->trampolines.count += added;
	return start;
}

void arena_need_runtime(struct address_space *space, struct injection *injection)
{
	const struct patch *first = space->armed.patches.items;

	if (!space->arena.chunks.count && space->armed.patches.count && !space->no_jumps[0])
		add_chunk(space, injection, &(struct code_range){first->start, first->end}, 0,
			  NULL);
}

void arena_set_gate(struct arena *arena, uint64_t gate, uint64_t trampoline)
{
	struct chunk *chunk = arena_chunk(arena, gate);
	uint8_t code[PATCH_MAX];

	if (trampoline)
		patch_jump(code, gate, trampoline);
	else
		patch_open_gate(code);
	memcpy(chunk->front.items + (gate - chunk->start), code, patch_sizes()->jump);
	chunk->front_written = MIN(chunk->front_written, gate - chunk->start);
}

static bool write_header(const struct address_space *space, const struct chunk *chunk, bool in_use)
{
	struct chunk_header header = {CHUNK_MAGIC, (uint32_t)chunk->size,
				      (uint32_t)chunk->front.count, in_use, 0};

	return address_space_write(space, chunk->start, &header, sizeof(header));
}

/* Trampolines first, then the gates that lead to them: the target is sound at each step. */
bool arena_write(struct address_space *space)
{
	vec_each(chunk, &space->arena.chunks) {
		size_t from = MAX(chunk->front_written, RUNTIME_OFFSET);

		if (!chunk->trampolines.count && from == chunk->front.count)
			continue;
		if (!address_space_write(space,
					 chunk->start + front_room(chunk->size) +
						 chunk->trampolines_written,
					 chunk->trampolines.items, chunk->trampolines.count) ||
		    !address_space_write(space, chunk->start + from, chunk->front.items + from,
					 chunk->front.count - from) ||
		    !write_header(space, chunk, true))
			return false;
		chunk->trampolines_written += chunk->trampolines.count;
		chunk->front_written = chunk->front.count;
		vec_free(&chunk->trampolines);
	}
	return true;
}

bool arena_clear(struct address_space *space)
{
	vec_each(trampoline, &space->armed.trampolines)
		arena_set_gate(&space->arena, trampoline->gate, 0);
	vec_each(chunk, &space->arena.chunks)
		chunk->trampolines.count = chunk->trampolines_written = 0;
	return arena_write(space);
}

void arena_release(struct address_space *space)
{
	vec_each(chunk, &space->arena.chunks)
		write_header(space, chunk, false);
}

/* ---- Chunks of earlier attaches ---- */

static bool read_chunk(struct address_space *space, struct arena *arena, struct chunk *chunk,
		       size_t size)
{
	if (size < BLOCKS_OFFSET || size > front_room(chunk->size) ||
	    !vec_reserve(&chunk->front, size) ||
	    !address_space_read(space, chunk->start, chunk->front.items, size))
		return false;
	chunk->front.count = size;
	for (size_t offset = BLOCKS_OFFSET; offset < size;) {
		if (size - offset < sizeof(struct relocated_header))
			return false;

		struct relocated_header header = header_at(chunk, offset);

		if (header.size <= sizeof(header) || header.size > size - offset ||
		    header.length > RELOCATED_MAX_ORIGINAL || !index_block(arena, chunk, offset))
			return false;
		offset += header.size;
	}
	return start_front(chunk, NULL) == 0;
}

static bool jumps_into(const struct address_space *space, const struct chunk *chunk,
		       uint64_t address, uint64_t *target)
{
	uint8_t code[PATCH_MAX] = {0};

	*target = address_space_read(space, address, code, patch_sizes()->jump)
			  ? patch_target(code, address)
			  : 0;
	return *target - chunk->start < chunk->size;
}

static void restore_from_file(const struct address_space *space, uint64_t address, size_t size)
{
	vec_each(module, &space->modules) {
		size_t left = 0;
		const uint8_t *bytes = module->file && address >= module->extent.start &&
						       address < module->extent.end
					       ? object_bytes(module->file->object,
							      address - module->load_bias, &left)
					       : NULL;

		if (bytes && left >= size)
			address_space_write(space, address, bytes, size);
	}
}

/* A hop's jump stays in its padding, where a thread may be about to run it. */
static void undo_jumps(const struct address_space *space, const struct chunk *chunk)
{
	vec_each(offset, &chunk->blocks) {
		uint64_t start = header_at(chunk, *offset).start, target;

		if (jumps_into(space, chunk, start, &target))
			restore_from_file(space, start, patch_sizes()->jump);
		else if (target && jumps_into(space, chunk, target, &target))
			restore_from_file(space, start, patch_sizes()->hop);
	}
}

/* Returns the size of the chunk at `start`, or 0 if there is none. */
static uint64_t adopt_chunk(struct address_space *space, uint64_t start, uint64_t end)
{
	struct arena abandoned = {0};
	struct chunk_header header;

	if (!address_space_read(space, start, &header, sizeof(header)) ||
	    header.magic != CHUNK_MAGIC || header.size < SMALLEST_CHUNK ||
	    header.size > MIN(LARGEST_CHUNK, end - start))
		return 0;
	if (arena_chunk(&space->arena, start))
		return header.size;

	struct chunk chunk = {.start = start, .size = header.size};
	bool whole = read_chunk(space, header.in_use ? &abandoned : &space->arena, &chunk,
				header.front_size);

	if (whole && header.in_use)
		undo_jumps(space, &chunk);
	if (!whole || header.in_use || !vec_push(&space->arena.chunks, chunk))
		chunk_free(&chunk);
	arena_free(&abandoned);
	return header.size;
}

/* The kernel joins anonymous chunks that lie side by side into one mapping. */
void arena_adopt(struct address_space *space)
{
	vec_each(mapping, &space->maps.mappings) {
		uint64_t at = mapping->start, size = 1;

		if (!mapping->executable || mapping->shared || mapping->writable ||
		    (mapping->path[0] && !arena_is_named(mapping->path)))
			continue;
		for (; size && at < mapping->end; at += size)
			size = adopt_chunk(space, at, mapping->end);
	}
}

bool arena_copy(struct arena *to, const struct arena *from)
{
	vec_each(chunk, &from->chunks) {
		struct chunk empty = {.start = chunk->start,
				      .size = chunk->size,
				      .front_written = chunk->front_written,
				      .trampolines_written = chunk->trampolines_written};

		if (!vec_push(&to->chunks, empty))
			return false;

		struct chunk *copy = &to->chunks.items[to->chunks.count - 1];

		if (!vec_copy(&copy->front, &chunk->front))
			return false;
		vec_each(offset, &chunk->blocks)
			if (!index_block(to, copy, *offset))
				return false;
	}
	return true;
}

void arena_free(struct arena *arena)
{
	vec_each(chunk, &arena->chunks)
		chunk_free(chunk);
	vec_free(&arena->chunks);
	map_free(&arena->blocks);
}
