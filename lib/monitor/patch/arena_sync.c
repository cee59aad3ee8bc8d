#include "monitor/patch/arena_sync.h"

#include "monitor/patch/abandoned_jumps.h"
#include "monitor/patch/ties.h"
#include "shm/arena_name.h"

/* This has to change with a chunk's layout, and with the code that relocated_build() makes. */
#define CHUNK_MAGIC UINT64_C(0x0465636172746473)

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

static bool write_part(struct address_space *space, uint64_t start, const uint8_t *bytes,
		       size_t size)
{
	if (!size)
		return true;

	struct code_range done = fresh_chunk_write(&space->arena.fresh, start, bytes, size);

	return (done.end == start + size ||
		address_space_write(space, done.end, bytes + (done.end - start),
				    start + size - done.end)) &&
	       (done.start == start ||
		address_space_write(space, start, bytes, done.start - start));
}

/* Trampolines are written before the gates that lead to them, so the target is always sound. */
bool arena_write(struct address_space *space)
{
	if (space->arena.lacks_memory) {
		monitor_out_of_memory(space->monitor);
		return false;
	}
	vec_each(chunk, &space->arena.chunks) {
		size_t from = MAX(chunk->front_written, RUNTIME_OFFSET);

		if (!chunk->trampolines.count && from == chunk->front.count)
			continue;
		if (!write_part(space,
				chunk->start + chunk_front_room(chunk->size) +
					chunk->trampolines_written,
				chunk->trampolines.items, chunk->trampolines.count) ||
		    !write_part(space, chunk->start + from, chunk->front.items + from,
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
	ties_unlink(&space->arena, &space->armed);
	vec_each(chunk, &space->arena.chunks)
		chunk->trampolines.count = chunk->trampolines_written = chunk->first_trampoline = 0;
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

/* Returns the size of the chunk at `start`, or 0 if there is none. */
static uint64_t adopt_chunk(struct address_space *space, struct arena *abandoned, uint64_t start,
			    uint64_t end)
{
	struct chunk_header header;

	if (!address_space_read(space, start, &header, sizeof(header)) ||
	    header.magic != CHUNK_MAGIC || header.size < SMALLEST_CHUNK ||
	    header.size > MIN(LARGEST_CHUNK, end - start))
		return 0;
	if (arena_chunk(&space->arena, start))
		return header.size;

	struct chunk chunk = {.start = start, .size = header.size};
	struct arena *arena = header.in_use ? abandoned : &space->arena;

	if (!read_chunk(space, arena, &chunk, header.front_size) ||
	    !vec_push(&arena->chunks, chunk))
		chunk_free(&chunk);
	return header.size;
}

/* The kernel joins anonymous chunks that lie side by side into one mapping. */
void arena_adopt(struct address_space *space)
{
	struct arena abandoned = {0};

	vec_each(mapping, &space->proc.maps.mappings) {
		uint64_t at = mapping->start, size = 1;

		if (!mapping->executable || mapping->shared || mapping->writable ||
		    (mapping->path[0] && !arena_is_named(mapping->path)))
			continue;
		for (; size && at < mapping->end; at += size)
			size = adopt_chunk(space, &abandoned, at, mapping->end);
	}
	abandoned_jumps_undo(space, &abandoned);
	arena_free(&abandoned);
}
