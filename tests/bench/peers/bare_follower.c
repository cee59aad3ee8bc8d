/*
 * usage: bare_follower COMMAND...
 *
 * The least that a tracer can do to follow a command and its descendants with ptrace: it hears of
 * each clone, exec and signal, and lets the thread go on at once. Its status is the command's.
 */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "../../targets/target.h"

#define OPTIONS \
	(PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC)

static pid_t launch(char **argv)
{
	int seized[2];
	char byte;

	CHECK(pipe(seized) == 0);

	pid_t command = fork();

	if (command == 0) {
		close(seized[1]);
		CHECK(read(seized[0], &byte, 1) == 0);
		_exit(execv(argv[0], argv));
	}
	CHECK(command > 0 && ptrace(PTRACE_SEIZE, command, 0, OPTIONS) == 0);
	close(seized[1]);
	return command;
}

int main(int argc, char **argv)
{
	CHECK(argc > 1);

	pid_t command = launch(argv + 1);

	for (;;) {
		int status;
		pid_t tid = waitpid(-1, &status, __WALL);

		CHECK(tid > 0);
		if (WIFSTOPPED(status))
			ptrace(PTRACE_CONT, tid, 0, status >> 16 ? 0 : WSTOPSIG(status));
		else if (tid == command)
			return WIFEXITED(status) ? WEXITSTATUS(status) : CHECK_FAILED;
	}
}
