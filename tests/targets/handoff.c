/*
 * usage: handoff threads|processes|short-lived TURNS
 *        handoff peer TURNS FILE FIRST
 *
 * Takers of turns pass a number on through memory, so each hit is caused by the one before it. It
 * waits for a line of input before it begins. Two peers share FILE.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "target.h"

#define SPINS_PER_YIELD 200

MARKER(turn);

static atomic_long *turn;
static long turns;

static void take_turn(long mine)
{
	for (long spins = 1; *turn != mine; spins++)
		if (spins % SPINS_PER_YIELD == 0)
			sched_yield();
	FIRE(turn, mine);
	atomic_store_explicit(turn, mine + 1, memory_order_release);
}

static void *take_every_other(void *first)
{
	for (long i = (long)first; i < turns; i += 2)
		take_turn(i);
	return NULL;
}

/* The first turn is taken while the process is still alone. */
static void with_thread(void)
{
	pthread_t thread;

	take_turn(0);
	CHECK(pthread_create(&thread, NULL, take_every_other, (void *)1) == 0);
	take_every_other((void *)2);
	CHECK(pthread_join(thread, NULL) == 0);
}

static void with_child(void)
{
	pid_t child = fork();

	take_every_other((void *)(long)(child == 0));
	if (child == 0)
		_exit(0);
	CHECK(waitpid(child, NULL, 0) == child);
}

static void with_many_children(void)
{
	for (long i = 0; i < turns; i += 2) {
		take_turn(i);

		pid_t child = fork();

		if (child == 0) {
			take_turn(i + 1);
			_exit(0);
		}
		CHECK(waitpid(child, NULL, 0) == child);
	}
}

int main(int argc, char **argv)
{
	bool is_peer = argc == 5;
	int fd = is_peer ? open(argv[3], O_RDWR) : -1;
	char line[8];

	CHECK(argc == 3 || fd >= 0);
	turns = number(argv[2]);
	turn = mmap(NULL, sizeof(*turn), PROT_READ | PROT_WRITE,
		    MAP_SHARED | (is_peer ? 0 : MAP_ANONYMOUS), fd, 0);
	CHECK(turn != MAP_FAILED);
	allow_tracers();
	say("ready");
	hear(line, sizeof(line));
	if (is_peer)
		take_every_other((void *)number(argv[4]));
	else if (!strcmp(argv[1], "threads"))
		with_thread();
	else if (!strcmp(argv[1], "processes"))
		with_child();
	else
		with_many_children();
	say("done");
	return 0;
}
