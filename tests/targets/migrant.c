/*
 * usage: migrant COUNT CHILDREN
 *
 * Each child fires COUNT numbered hits, and changes CPU and yields as it goes. They end one after
 * another, so that each has to outlive its elder siblings.
 */
#include <sched.h>
#include <sys/wait.h>

#include "target.h"

MARKER(step);

static void move_on(const cpu_set_t *allowed, int *cpu)
{
	cpu_set_t one;

	do
		*cpu = (*cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET((size_t)*cpu, allowed));
	CPU_ZERO(&one);
	CPU_SET((size_t)*cpu, &one);
	CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
}

static void run(long count)
{
	cpu_set_t allowed;
	int cpu = 0;

	CHECK(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
	for (long step = 0; step < count; step++) {
		FIRE(step, step);
		if (step % 8 == 7)
			move_on(&allowed, &cpu);
		else if (step % 4 == 3)
			sched_yield();
	}
}

int main(int argc, char **argv)
{
	int status;

	CHECK(argc == 3);
	for (long child = 1; child <= number(argv[2]); child++) {
		pid_t pid = fork();

		CHECK(pid >= 0);
		if (pid == 0) {
			run(number(argv[1]) * child);
			return 0;
		}
	}
	while (wait(&status) > 0)
		CHECK(status == 0);
	return 0;
}
