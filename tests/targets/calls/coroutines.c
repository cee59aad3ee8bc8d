/* Coroutines that take turns on one thread. Each job(n) yields twice, and returns 100 + n. */
#include <ucontext.h>

#include "journal.h"

#define JOBS 3
#define STACK_SIZE 65536

static ucontext_t home, tasks[JOBS];
static long current;
static volatile long sink;

PROBED long step(long n)
{
	return sink = n + 1;
}

PROBED long yield(long n)
{
	swapcontext(&tasks[current], &home);
	return n + 10;
}

PROBED long job(long n)
{
	sink = yield(n);
	sink = step(n);
	sink = yield(n + JOBS);
	return 100 + n;
}

static void begin(void)
{
	sink = job(current);
}

PROBED long run(long n)
{
	current = n % JOBS;
	swapcontext(&home, &tasks[current]);
	return n;
}

/* With an argument the stacks lie in this frame, and so above those of its callees. */
int main(int argc, char **argv)
{
	char stacks[JOBS][STACK_SIZE];

	(void)argv;
	for (long i = 0; i < JOBS; i++) {
		getcontext(&tasks[i]);
		tasks[i].uc_link = &home;
		tasks[i].uc_stack = (stack_t){.ss_sp = argc > 1 ? stacks[i] : malloc(STACK_SIZE),
					      .ss_size = STACK_SIZE};
		makecontext(&tasks[i], begin, 0);
	}
	for (long n = 0; n < 3 * JOBS; n++)
		sink = run(n);
	return 0;
}
