/*
 * Allocates in every way, and prints for each function the blocks and bytes that it has left. With
 * an argument it does so once for each line of input, and answers with the line "done".
 */
#include <malloc.h>
#include <pthread.h>
#include <sys/wait.h>

#include "target.h"

#define OPAQUE __attribute__((noipa))
#define ROUNDS 50L
#define HANDED 200L

static void *volatile kept;
static volatile size_t too_much = SIZE_MAX / 2;

#define LEFT(blocks, size) say("%s %ld %ld", __func__, (long)(blocks), (long)(blocks) * (size))

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the leaks are the point */

/* Leaves one block of each two. */
#define LEAKER(name, size, allocation)              \
	OPAQUE static void name(void)               \
	{                                           \
		for (long i = 0; i < ROUNDS; i++) { \
			kept = (allocation);        \
			CHECK(kept != NULL);        \
			if (i % 2)                  \
				free(kept);         \
		}                                   \
		LEFT(ROUNDS / 2, size);             \
	}

static inline void *aligned_by_posix(size_t alignment, size_t size)
{
	void *block = NULL;

	return posix_memalign(&block, alignment, size) ? NULL : block;
}

LEAKER(by_malloc, 101, malloc(101))
LEAKER(by_calloc, 21, calloc(3, 7))
LEAKER(by_new_realloc, 33, realloc(NULL, 33))
LEAKER(by_growing, 70000, realloc(realloc(malloc(10), 300), 70000))
LEAKER(by_shrinking, 24, realloc(malloc(5000), 24))
LEAKER(by_reallocarray, 60, reallocarray(NULL, 6, 10))
LEAKER(by_aligned_alloc, 512, aligned_alloc(256, 512))
LEAKER(by_memalign, 77, memalign(128, 77))
LEAKER(by_posix_memalign, 91, aligned_by_posix(4096, 91))
LEAKER(by_valloc, 55, valloc(55))
LEAKER(by_strdup, 6, strdup("amber"))

OPAQUE static void by_failing(void)
{
	kept = malloc(44);
	CHECK(!realloc(kept, too_much) && !malloc(too_much) && !aligned_by_posix(64, too_much));
	LEFT(1, 44);
}

OPAQUE static void *by_thread(void *blocks)
{
	for (long i = 0; i < HANDED; i++)
		((void **)blocks)[i] = malloc(17);
	LEFT(HANDED / 4, 17);
	return NULL;
}

static void free_across_threads(void)
{
	void *blocks[HANDED];
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, by_thread, blocks) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
	for (long i = HANDED / 4; i < HANDED; i++)
		free(blocks[i]);
}

OPAQUE static void by_child(void)
{
	kept = malloc(88);
	LEFT(1, 88);
}

OPAQUE static void by_child_before_exec(void)
{
	kept = malloc(99);
	execl("/bin/true", "true", NULL);
}

static void in_child(void (*run)(void), void *inherited)
{
	pid_t child = fork();
	int status = -1;

	if (child == 0) {
		free(inherited);
		run();
		_exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* Its block stays its own, whatever the children do with their copies. */
OPAQUE static void by_parent(void)
{
	void *block = malloc(66);

	in_child(by_child, block);
	in_child(by_child_before_exec, NULL);
	LEFT(1, 66);
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */

static void (*const leakers[])(void) = {
	by_malloc,	 by_calloc,	   by_new_realloc,	by_growing,	   by_shrinking,
	by_reallocarray, by_aligned_alloc, by_memalign,		by_posix_memalign, by_valloc,
	by_strdup,	 by_failing,	   free_across_threads, by_parent};

static void leak(void)
{
	for (size_t i = 0; i < COUNT_OF(leakers); i++)
		leakers[i]();
}

int main(int argc, char **argv UNUSED)
{
	char line[80];

	if (argc == 1) {
		leak();
		return 0;
	}
	allow_tracers();

	void *from_before = malloc(12);

	say("ready");
	while (hear(line, sizeof(line))) {
		for (long i = number(line); i > 0; i--)
			free(kept = malloc(8));
		if (!number(line))
			leak();
		free(from_before);
		from_before = NULL;
		say("done");
	}
	free(from_before);
	return 0;
}
