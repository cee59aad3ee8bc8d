#include "monitor/patch/arena_alloc.h"

#include "monitor/patch/chunk_mapping.h"
#include "monitor/patch/code_reader.h"

#define CACHE_LINE 64

/* The trampolines of one patch have to fit in a chunk of this size. */
#define ROOMY_CHUNK (UINT64_C(1) << 20)

static bool holds_trampolines(uint64_t chunk_size, size_t trampoline_room)
{
	return chunk_front_room(chunk_size) + trampoline_room <= chunk_size;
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
	uint64_t allowance = address_space_allowance(space);

	/* A process that could not spare a roomy chunk needs all the addresses that it has left. */
	if (allowance < ROOMY_CHUNK)
		return fail(err, ENOSPC, "the process is near the limit of its address space");
	for (chunk->size = next_size(&space->arena, code, trampoline_room);
	     chunk->size >= SMALLEST_CHUNK && holds_trampolines(chunk->size, trampoline_room);
	     chunk->size /= 2) {
		chunk->start = chunk_find_place(&space->proc.maps, chunk->size, code);
		if (chunk->start && chunk->size <= allowance)
			return 0;
	}
	return fail(err, ENOSPC, "the process has no free addresses near that code");
}

static void keep_fresh(struct arena *arena, const struct chunk *chunk, int fd)
{
	uint64_t middle = chunk->start + chunk_front_room(chunk->size);

	fresh_chunk_begin(&arena->fresh, chunk->start, fd,
			  (struct code_range){chunk->start + chunk->front.count, middle},
			  (struct code_range){middle, chunk->start + chunk->size});
}

static int add_chunk(struct address_space *space, struct injection *injection,
		     const struct code_range *code, size_t trampoline_room, struct error *err)
{
	if (!injection) {
		if (space->code_reader)
			space->code_reader->needs_stop = true;
		return fail(err, EBUSY, "no thread is free to map memory");
	}

	int result = maps_read_fd(&space->proc.maps, space->proc.maps_fd, err);
	struct chunk chunk = {0};
	AUTO_CLOSE int fd = -1;

	if (result == 0)
		result = place_chunk(space, code, trampoline_room, &chunk, err);
	if (result == 0)
		result = chunk_start_front(&chunk, err);
	if (result == 0 && !vec_reserve(&space->arena.chunks, 1))
		result = fail_memory(err);
	if (result == 0)
		result = chunk_map_keeping_file(injection, &chunk, &fd, err);
	if (result != 0) {
		chunk_free(&chunk);
		return result;
	}
	space->arena.last_used = space->arena.chunks.count;
	space->arena.chunks.items[space->arena.chunks.count++] = chunk;
	/* Only a large plan gains enough to be worth a descriptor. */
	if (space->draft && fd >= 0 && chunk.size >= ROOMY_CHUNK)
		keep_fresh(&space->arena, &chunk, take_fd(&fd));
	return 0;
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

static bool can_take(const struct chunk *chunk, const struct code_range *code,
		     size_t trampoline_room)
{
	return (!code || chunk_reaches(chunk->start, chunk->size, code)) &&
	       chunk_has_room(chunk, trampoline_room) &&
	       chunk->front.count + 2 * (size_t)RELOCATED_MAX_SIZE <= chunk_front_room(chunk->size);
}

static struct chunk *chunk_for(struct arena *arena, const struct code_range *code,
			       size_t trampoline_room)
{
	if (arena->last_used < arena->chunks.count &&
	    can_take(&arena->chunks.items[arena->last_used], code, trampoline_room))
		return &arena->chunks.items[arena->last_used];
	vec_each(chunk, &arena->chunks) {
		if (can_take(chunk, code, trampoline_room)) {
			arena->last_used = (size_t)(chunk - arena->chunks.items);
			return chunk;
		}
	}
	return NULL;
}

/* Makes a chunk if none has room. With no `code`, a chunk at any distance will do. */
static struct chunk *need_chunk(struct address_space *space, struct injection *injection,
				const struct code_range *code, size_t trampoline_room,
				struct error *err)
{
	struct chunk *chunk = chunk_for(&space->arena, code, trampoline_room);

	if (chunk || add_chunk(space, injection, code, trampoline_room, err) < 0)
		return chunk;
	return &space->arena.chunks.items[space->arena.chunks.count - 1];
}

static bool find_again(struct arena *arena, const struct code_range *code, size_t trampoline_room,
		       struct relocated_block *block)
{
	uint64_t start = block->instructions[0].address;

	if (!arena_may_have_block(arena, start))
		return false;
	vec_each(chunk, &arena->chunks)
		if (code_range_has(&chunk->origins, start) &&
		    (!trampoline_room || chunk_reaches(chunk->start, chunk->size, code)) &&
		    chunk_has_room(chunk, trampoline_room) && arena_find_block(arena, chunk, block))
			return true;
	return false;
}

int arena_add_relocated(struct address_space *space, struct injection *injection,
			const struct code_range *module, size_t trampoline_room,
			struct relocated_block *block, struct error *err)
{
	struct arena *arena = &space->arena;
	struct code_range code = range_to_reach(module, block);

	if (!holds_trampolines(ROOMY_CHUNK, trampoline_room))
		return fail(err, E2BIG, "too many probes and fields share the site");
	if (find_again(arena, &code, trampoline_room, block))
		return 0;

	struct chunk *chunk = need_chunk(space, injection, &code, trampoline_room, err);

	/* A breakpoint's relocated code can end in another trap, in place of a jump back. */
	if (!chunk && !trampoline_room && err->code == ENOSPC)
		chunk = need_chunk(space, injection, NULL, 0, err);
	return chunk ? arena_append_block(arena, chunk, block, err) : -err->code;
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

void arena_need_runtime(struct address_space *space, struct injection *injection, uint64_t near)
{
	if (!space->arena.chunks.count && !space->limits.no_jumps[0])
		add_chunk(space, injection, &(struct code_range){near, near + 1}, 0, NULL);
}
