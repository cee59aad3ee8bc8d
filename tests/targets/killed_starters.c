/*
 * killed_starters ROUNDS: starts itself anew, and kills each copy at a random moment: in its exec,
 * in its loader, or as it loads and unloads a library. Then fires test:survivor, and prints how
 * many it has killed.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#define AT_ONCE 3

static pid_t start_copy(char *program)
{
	pid_t pid = fork();

	if (pid == 0)
		_exit(execl(program, program, NULL));
	if (pid < 0)
		exit(2);
	return pid;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0, killed = 0;
	unsigned int seed = 1;
	pid_t copies[AT_ONCE];
	int status;

	if (argc == 1)
		for (;;)
			dlclose(dlopen("libm.so.6", RTLD_NOW));
	for (long round = 0; round < rounds; round++) {
		for (int i = 0; i < AT_ONCE; i++)
			copies[i] = start_copy(argv[0]);
		for (int i = 0; i < AT_ONCE; i++) {
			usleep((useconds_t)rand_r(&seed) % 4000);
			kill(copies[i], SIGKILL);
		}
		while (wait(&status) > 0)
			killed += WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
	}
	DTRACE_PROBE(test, survivor);
	printf("%ld\n", killed);
	return 0;
}
