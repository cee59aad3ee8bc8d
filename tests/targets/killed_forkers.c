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

#define AT_ONCE 3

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

static pid_t start_forker(void)
{
	pid_t pid = fork();
	pthread_t other;

	if (pid == 0) {
		pthread_create(&other, NULL, fork_for_ever, NULL);
		fork_for_ever(NULL);
	}
	if (pid < 0)
		exit(2);
	return pid;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1, killed = 0;
	unsigned int seed = 1;
	pid_t forkers[AT_ONCE];
	int status;

	fired = mmap(NULL, sizeof(*fired), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	for (long round = 0; round < rounds; round++) {
		for (int i = 0; i < AT_ONCE; i++)
			forkers[i] = start_forker();
		for (int i = 0; i < AT_ONCE; i++) {
			usleep((useconds_t)rand_r(&seed) % 4000);
			kill(forkers[i], SIGKILL);
		}
		while (wait(&status) > 0)
			killed += status != 0;
	}
	printf("%ld\n", *fired);
	return killed != rounds * AT_ONCE;
}
