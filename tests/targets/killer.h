/* Killing processes at random moments, several at a time. */
#pragma once

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define AT_ONCE 3

/*
 * In each round, forks children that run `victim`, kills each within 4 ms, and waits for all
 * descendants. Returns how many were killed, and exits if one fails in any other way.
 */
static inline long kill_at_random(long rounds, void (*victim)(void))
{
	unsigned int seed = 1;
	pid_t children[AT_ONCE];
	long killed = 0;
	int status;

	for (long round = 0; round < rounds; round++) {
		for (int i = 0; i < AT_ONCE; i++) {
			children[i] = fork();
			if (children[i] < 0)
				exit(2);
			if (children[i] == 0) {
				victim();
				_exit(2);
			}
		}
		for (int i = 0; i < AT_ONCE; i++) {
			usleep((useconds_t)rand_r(&seed) % 4000);
			kill(children[i], SIGKILL);
		}
		while (wait(&status) > 0) {
			if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
				killed++;
			else if (status != 0)
				exit(3);
		}
	}
	return killed;
}
