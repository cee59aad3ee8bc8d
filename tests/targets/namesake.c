/*
 * A server as -p NAME meets one. Its arguments are steps: "comm=NAME" and "title=TEXT" rename it,
 * "worker" forks one, and "zombie" leaves one. Each process prints its pid, and then calls
 * served() once when the standard input ends.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) void served(void)
{
}

static void serve(const char *role)
{
	char byte;

	dprintf(STDOUT_FILENO, "%s %d\n", role, getpid());
	while (read(STDIN_FILENO, &byte, 1) > 0)
		continue;
	served();
}

static void leave_zombie(const char *name)
{
	siginfo_t info;
	pid_t child = fork();

	if (!child) {
		if (name)
			prctl(PR_SET_NAME, name);
		_exit(0);
	}
	waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT);
}

int main(int argc, char **argv)
{
	size_t room = (size_t)(strchr(argv[argc - 1], '\0') - argv[0]);
	char *title = NULL;

	for (int i = 1; i < argc; i++) {
		char *value = strchr(argv[i], '=');

		if (!strncmp(argv[i], "comm=", 5)) {
			prctl(PR_SET_NAME, value + 1);
		} else if (!strncmp(argv[i], "title=", 6)) {
			title = strdup(value + 1);
		} else if (!strncmp(argv[i], "zombie", 6)) {
			leave_zombie(value ? value + 1 : NULL);
		} else if (!strcmp(argv[i], "worker") && !fork()) {
			serve("worker");
			return 0;
		}
	}
	if (title)
		strncpy(argv[0], title, room);
	serve("master");
	while (wait(NULL) > 0)
		continue;
	return 0;
}
