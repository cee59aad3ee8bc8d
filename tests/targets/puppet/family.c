/* Every way to make a thread or a process. The newcomer takes the commands until it ends. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "puppet.h"

#define SELF "/proc/self/exe"

static char program_name[] = "puppet";
static char *const no_arguments[] = {program_name, NULL};

static void reap(pid_t child)
{
	int status;

	CHECK(child > 0);
	CHECK(waitpid(child, &status, __WALL) == child);
	if (WIFSIGNALED(status))
		say("killed %d", WTERMSIG(status));
	else
		say("exited %d", WEXITSTATUS(status));
}

static int child_main(void *argument UNUSED)
{
	serve();
	_exit(0);
}

static void by_fork(const char *argument UNUSED)
{
	pid_t child = fork();

	if (child == 0)
		child_main(NULL);
	reap(child);
}

static void by_vfork(const char *argument UNUSED)
{
	/* NOLINTBEGIN: a child that works in its parent's memory is what tracers get wrong */
	pid_t child = vfork();

	if (child == 0)
		child_main(NULL);
	/* NOLINTEND */
	reap(child);
}

static void by_clone(int flags)
{
	static _Alignas(16) char stack[256 << 10];

	reap(clone(child_main, stack + sizeof(stack), flags, NULL));
}

static void by_clone_sharing_memory(const char *argument UNUSED)
{
	by_clone(CLONE_VM | SIGCHLD);
}

/* With no exit signal, ptrace reports a new process as it reports a thread. */
static void by_clone_without_signal(const char *argument UNUSED)
{
	by_clone(0);
}

static void by_spawn(const char *argument UNUSED)
{
	pid_t child;

	CHECK(posix_spawn(&child, SELF, NULL, NULL, no_arguments, environ) == 0);
	reap(child);
}

static void daemonize(const char *argument UNUSED)
{
	CHECK(daemon(1, 1) == 0);
	child_main(NULL);
}

static void execute(const char *path)
{
	execv(*path ? path : SELF, no_arguments);
	say("failed %d", errno);
}

static void *thread_main(void *argument UNUSED)
{
	serve();
	return NULL;
}

static void in_thread(const char *argument UNUSED)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, thread_main, NULL) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
	say("joined");
}

static void end_leader(const char *argument UNUSED)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, thread_main, NULL) == 0);
	pthread_exit(NULL);
}

const struct command family_commands[] = {
	{"fork", by_fork},
	{"vfork", by_vfork},
	{"clone-vm", by_clone_sharing_memory},
	{"clone-quiet", by_clone_without_signal},
	{"spawn", by_spawn},
	{"daemon", daemonize},
	{"exec", execute},
	{"thread", in_thread},
	{"end-leader", end_leader},
	{NULL, NULL},
};
