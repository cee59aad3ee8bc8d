/* A private mapping shows all that was written, by whichever way, and a fork's copy stays as it
 * was. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "monitor/patch/fresh_chunk.h"
#include "unit/workshop.h"

#define SIZE ((size_t)2 << 20)
#define FRONT_START 8192
#define MIDDLE (FRONT_START + SIZE / 4)
#define ROUNDS 60

struct rig {
	struct fresh_chunk fresh;
	uint8_t *mapping;
	uint8_t wanted[SIZE];
	size_t starts[2], ends[2]; /* of what has been written to each part */
	size_t through_file;
};

static void put(struct rig *rig, size_t offset, size_t size)
{
	uint64_t start = (uintptr_t)rig->mapping;

	for (size_t i = 0; i < size; i++)
		rig->wanted[offset + i] = (uint8_t)random();

	struct code_range done =
		fresh_chunk_write(&rig->fresh, start + offset, rig->wanted + offset, size);

	for (size_t at = offset; at < offset + size; at++)
		if (!code_range_has(&done, start + at))
			rig->mapping[at] = rig->wanted[at];
	rig->through_file += done.end - done.start;
}

/* Appends to each part, and may first go back over its end, as a change of a gate does. */
static void grow(struct rig *rig)
{
	const size_t limits[] = {MIDDLE, SIZE};

	for (size_t part = 0; part < 2; part++) {
		size_t written = rig->ends[part] - rig->starts[part];
		size_t back = random() % 4 ? 0 : (size_t)random() % (written + 1);
		size_t added = (size_t)random() % ((part + 1) * 25000);

		added = MIN(added, limits[part] - rig->ends[part]);
		put(rig, rig->ends[part] - back, back + added);
		rig->ends[part] += added;
	}
}

static bool shows_what_is_wanted(const struct rig *rig)
{
	for (size_t part = 0; part < 2; part++)
		if (memcmp(rig->mapping + rig->starts[part], rig->wanted + rig->starts[part],
			   rig->ends[part] - rig->starts[part]) != 0)
			return false;
	return true;
}

static void parent_and_child_each_see_their_own(void)
{
	static struct rig rig = {.starts = {FRONT_START, MIDDLE}, .ends = {FRONT_START, MIDDLE}};
	int fd = memfd_create("chunk", 0), parent_is_done[2], status;

	REQUIRE(fd >= 0 && ftruncate(fd, SIZE) == 0 && pipe(parent_is_done) == 0);
	rig.mapping = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	REQUIRE(rig.mapping != MAP_FAILED);

	uint64_t start = (uintptr_t)rig.mapping;

	srandom(1);
	fresh_chunk_begin(&rig.fresh, start, fd,
			  (struct code_range){start + FRONT_START, start + MIDDLE},
			  (struct code_range){start + MIDDLE, start + SIZE});
	for (int round = 0; round < ROUNDS / 3; round++)
		grow(&rig);

	pid_t child = fork();

	if (child == 0) {
		close(parent_is_done[1]);
		_exit(read(parent_is_done[0], &status, 1) != 0 || !shows_what_is_wanted(&rig));
	}
	for (int round = 0; round < ROUNDS; round++) {
		grow(&rig);
		CU_ASSERT(shows_what_is_wanted(&rig));
	}
	close(parent_is_done[1]);
	close(parent_is_done[0]);
	CU_ASSERT(waitpid(child, &status, 0) == child && status == 0);
	CU_ASSERT(rig.through_file > 0);
	fresh_chunk_end(&rig.fresh);
	munmap(rig.mapping, SIZE);
}

UNIT_MAIN("fresh chunks", TEST(parent_and_child_each_see_their_own))
