/*
 * Moves or copies its code in the way that its argument names, and calls work() wherever that now
 * is. It waits for a line of input before the move, and for another before the calls.
 */
#include <fcntl.h>
#include <sys/mman.h>

#include "target.h"

#define CALLS 50

MARKER(work);

/* NOLINTNEXTLINE: the linker's names */
extern char __executable_start[], _init[], etext[];

#ifdef LARGE /* a megabyte of text in which no two pieces are alike */
__asm__(".text\n.balign 4\n.set count, 0\n.rept 262144\n.long count\n.set count, count + 1\n.endr");
#endif

static char *text;
static size_t text_size;

/* It refers to nothing outside itself, and so runs at any address. */
__attribute__((noipa)) long work(long n)
{
	FIRE(work, n);
	return n * 3 + 1;
}

static long (*volatile there)(long) = work;

static char *map_anonymous(char *place, int protection)
{
	char *pages = mmap(place, text_size, protection,
			   MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED : 0), -1, 0);

	CHECK(pages != MAP_FAILED);
	return pages;
}

static char *copy_of_text(void)
{
	char *copy = memcpy(map_anonymous(NULL, PROT_READ | PROT_WRITE), text, text_size);

	__builtin___clear_cache(copy, copy + text_size);
	CHECK(mprotect(copy, text_size, PROT_READ | PROT_EXEC) == 0);
	return copy;
}

static char *map_text(char *place)
{
	char *pages =
		mmap(place, text_size, PROT_READ | PROT_EXEC, MAP_PRIVATE | (place ? MAP_FIXED : 0),
		     open("/proc/self/exe", O_RDONLY), text - __executable_start);

	CHECK(pages != MAP_FAILED);
	return pages;
}

static void call_in(char *copy)
{
	there = (long (*)(long))(void *)(copy + ((char *)work - text));
}

static void move(void)
{
	CHECK(mremap(copy_of_text(), text_size, text_size, MREMAP_MAYMOVE | MREMAP_FIXED, text) ==
	      text);
}

static void move_slowly(void)
{
	char *copy = memcpy(map_anonymous(NULL, PROT_READ | PROT_WRITE), text, text_size), line[16];

	say("copied");
	CHECK(hear(line, sizeof(line)));
	__builtin___clear_cache(copy, copy + text_size);
	CHECK(mprotect(copy, text_size, PROT_READ | PROT_EXEC) == 0);
	CHECK(mremap(copy, text_size, text_size, MREMAP_MAYMOVE | MREMAP_FIXED, text) == text);
}

static void copy_twice(void)
{
	char *copy = copy_of_text();

	CHECK(mprotect(copy, text_size, PROT_READ | PROT_WRITE) == 0);
	memcpy(copy, text, text_size);
	__builtin___clear_cache(copy, copy + text_size);
	CHECK(mprotect(copy, text_size, PROT_READ | PROT_EXEC) == 0);
	call_in(copy);
}

static void map_over(void)
{
	map_text(text);
}

static void map_again(void)
{
	call_in(map_text(NULL));
}

static void copy(void)
{
	call_in(copy_of_text());
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"move", move},		{"move-slowly", move_slowly}, {"copy-twice", copy_twice},
		{"map-over", map_over}, {"map-again", map_again},     {"copy", copy},
	};
	uintptr_t page = (uintptr_t)getpagesize();
	char line[16];
	long sum = 0;

	text = _init - (uintptr_t)_init % page;
	text_size = ((size_t)(etext - text) + page - 1) / page * page;
	allow_tracers();
	say("ready");
	CHECK(hear(line, sizeof(line)));
	CHECK(run_scenario(scenarios, COUNT_OF(scenarios), argc, argv) == 0);
	say("moved");
	while (hear(line, sizeof(line))) {
		for (long i = 0; i < CALLS; i++)
			sum += i % 2 ? there(i) : work(i);
		say("sum %ld", sum);
		sum = 0;
	}
	return 0;
}
