#include "monitor/patch/chunk_mapping.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "shm/arena_name.h"

/* Chunks stay above this, so that a null pointer with a large offset still faults. */
#define LOWEST_CHUNK (UINT64_C(1) << 20)

/* Room for the first thread's stack to grow. */
#define STACK_ROOM MIN(UINT64_C(128) << 20, patch_sizes()->jump_reach / 2)

bool chunk_reaches(uint64_t chunk_start, uint64_t size, const struct code_range *code)
{
	return MAX(chunk_start + size, code->end) - MIN(chunk_start, code->start) <=
	       patch_sizes()->jump_reach;
}

/*
 * A chunk goes at the top of a gap, so that a heap below it can grow, and never just under the
 * stack. The nearest place below the code is best, and failing that the farthest above it.
 */
static uint64_t choose_place(const struct maps *maps, uint64_t size, const struct code_range *code)
{
	uint64_t gap_start = LOWEST_CHUNK, below = 0, above = 0;
	uint64_t highest_end = align_down(code->start + patch_sizes()->jump_reach, page_size());

	vec_each(mapping, &maps->mappings) {
		uint64_t room = strcmp(mapping->path, "[stack]") == 0 ? STACK_ROOM : 0;
		uint64_t end = align_down(
			MIN(mapping->start - MIN(mapping->start, room), highest_end), page_size());

		if (end >= gap_start + size && chunk_reaches(end - size, size, code))
			*(end <= code->start ? &below : &above) = end - size;
		gap_start = MAX(gap_start, mapping->end);
	}
	return below ? below : above;
}

/* Finds a place below the last mapping that has room under it. */
static uint64_t any_place(const struct maps *maps, uint64_t size)
{
	uint64_t place = 0;

	for (size_t i = maps->mappings.count; !place && i-- > 0;) {
		uint64_t start = maps->mappings.items[i].start;

		if (maps->mappings.items[i].path[0] != '[')
			place = choose_place(maps, size, &(struct code_range){start, start + 1});
	}
	return place;
}

uint64_t chunk_find_place(const struct maps *maps, uint64_t size, const struct code_range *code)
{
	return code ? choose_place(maps, size, code) : any_place(maps, size);
}

/* A private mapping of an empty memfd has a name, and a fork gives the child a copy of its own. */
static int map_named(struct injection *injection, const struct chunk *chunk, int *kept_fd,
		     struct error *err)
{
	int64_t fd = inject_memfd(injection, ARENA_NAME, err);

	if (fd < 0)
		return (int)fd;

	AUTO_CLOSE int own_fd = injection_open_fd(injection, (int)fd);
	int64_t mapped = own_fd >= 0 && ftruncate(own_fd, (off_t)chunk->size) == 0
				 ? INJECT(injection, err, mmap, chunk->start, chunk->size,
					  PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED_NOREPLACE,
					  (uint64_t)fd, 0)
				 : fail_errno(err, "cannot size a memfd of the process");

	INJECT(injection, NULL, close, (uint64_t)fd);
	if (mapped < 0)
		return (int)mapped;
	*kept_fd = take_fd(&own_fd);
	return 0;
}

/* This uses the flags that a dynamic loader uses, so the address is only a hint. */
static int map_anonymous(struct injection *injection, const struct chunk *chunk, struct error *err)
{
	int64_t mapped = INJECT(injection, err, mmap, chunk->start, chunk->size,
				PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX, 0);

	if (mapped < 0 || (uint64_t)mapped == chunk->start)
		return (int)MIN(mapped, 0);
	INJECT(injection, NULL, munmap, (uint64_t)mapped, chunk->size);
	return fail(err, ENOSPC, "the process has no free addresses near that code");
}

/* Where a sandbox or a lack of descriptors rules out a memfd, the chunk does without its name. */
int chunk_map_keeping_file(struct injection *injection, const struct chunk *chunk, int *own_fd,
			   struct error *err)
{
	*own_fd = -1;

	int result = map_named(injection, chunk, own_fd, err);

	return result == -EPERM || result == -EACCES || result == -ENOSYS || result == -EMFILE
		       ? map_anonymous(injection, chunk, err)
		       : result;
}

int chunk_map(struct injection *injection, const struct chunk *chunk, struct error *err)
{
	AUTO_CLOSE int own_fd = -1;

	return chunk_map_keeping_file(injection, chunk, &own_fd, err);
}
