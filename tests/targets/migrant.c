/*
 * usage: migrant COUNT CHILDREN
 *
 * Each child fires COUNT numbered hits, and changes CPU and yields as it goes. They end one after
 * another, so that each has to outlive its elder siblings.
 */
#include <sys/wait.h>

#include "cpus.h"

MARKER(step);

static void run(long count)
{
	struct tour tour = tour_begin();

	for (long step = 0; step < count; step++) {
		if (step % 8 == 0)
			tour_move(&tour, pthread_self());
		else if (step % 4 == 0)
			sched_yield();
		FIRE(step, step);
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
