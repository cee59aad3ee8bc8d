/*
 * killed_forkers ROUNDS: starts processes whose threads fork without end, and kills each at a
 * random moment, often in the midst of a fork. Every orphan fires test:orphan once, and has to end
 * well. Prints how many did.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "killer.h"

static long *fired;

static void *fork_for_ever(void *unused)
{
	for (;;) {
		pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

		if (child == 0) {
			DTRACE_PROBE(test, orphan);
			__atomic_fetch_add(fired, 1, __ATOMIC_RELAXED);
			_exit(0);
		}
		waitpid(child, NULL, 0);
	}
	return unused;
}

static void fork_on_two_threads(void)
{
	pthread_t other;

	pthread_create(&other, NULL, fork_for_ever, NULL);
	fork_for_ever(NULL);
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;

	fired = mmap(NULL, sizeof(*fired), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	long killed = kill_at_random(rounds, fork_on_two_threads);

	printf("%ld\n", *fired);
	return killed != rounds * AT_ONCE;
}
