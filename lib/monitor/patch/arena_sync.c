#include "monitor/patch/arena_sync.h"

#include "shm/arena_name.h"

/* This has to change with a chunk's layout, and with the code that relocated_build() makes. */
#define CHUNK_MAGIC UINT64_C(0x0265636172746473)

struct chunk_header {
	uint64_t magic;
	uint32_t size;
	uint32_t front_size;
	uint32_t in_use; /* if its monitor died with this set, threads may be anywhere in it */
	uint32_t unused;
};

static bool write_header(const struct address_space *space, const struct chunk *chunk, bool in_use)
{
	struct chunk_header header = {CHUNK_MAGIC, (uint32_t)chunk->size,
				      (uint32_t)chunk->front.count, in_use, 0};

	return address_space_write(space, chunk->start, &header, sizeof(header));
}

/* Trampolines are written before the gates that lead to them, so the target is always sound. */
bool arena_write(struct address_space *space)
{
	vec_each(chunk, &space->arena.chunks) {
		size_t from = MAX(chunk->front_written, RUNTIME_OFFSET);

		if (!chunk->trampolines.count && from == chunk->front.count)
			continue;
		if (!address_space_write(space,
					 chunk->start + chunk_front_room(chunk->size) +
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
	if (size > chunk_front_room(chunk->size) || !vec_reserve(&chunk->front, size) ||
	    !address_space_read(space, chunk->start, chunk->front.items, size))
		return false;
	chunk->front.count = size;
	return arena_index_front(arena, chunk) && chunk_start_front(chunk, NULL) == 0;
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

/*
 * Takes out the jumps that a dead monitor has left. The jump that a hop leads to stays in its
 * padding, where a thread may be about to run it.
 */
static void undo_jumps(const struct address_space *space, const struct chunk *chunk)
{
	vec_each(offset, &chunk->blocks) {
		uint64_t start = chunk_block_origin(chunk, *offset), target;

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
	vec_each(mapping, &space->proc.maps.mappings) {
		uint64_t at = mapping->start, size = 1;

		if (!mapping->executable || mapping->shared || mapping->writable ||
		    (mapping->path[0] && !arena_is_named(mapping->path)))
			continue;
		for (; size && at < mapping->end; at += size)
			size = adopt_chunk(space, at, mapping->end);
	}
}
