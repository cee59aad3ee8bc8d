/*
 * A process that is never still. Two threads call the functions of many.S in turn, each with a
 * number that is one more than the last, and a third forks children that call some too.
 *
 * Commands: "load PATH" opens a library that is made of many.S, calls each of its functions once
 * and closes it; "signals" has a thread take signals from now on; "stick" puts a thread to sleep
 * in the kernel until "unstick"; anything else waits until both threads have made more calls.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "target.h"

#define CALLS_IN_A_ROW 16
#define CALLERS 2

typedef long (*function)(long);

extern const function functions[];

static atomic_long rounds[CALLERS];
static long function_count;
static int stuck[2];

static void nap(void)
{
	nanosleep(&(struct timespec){0, 1000000L * (20 / SCALED(20))}, NULL);
}

/* The stride reaches all parts of the program in each few calls. */
static long call_some(long value)
{
	for (int i = 0; i < CALLS_IN_A_ROW; i++, value++)
		CHECK(functions[value * 997 % function_count](value) == value + 1);
	return value;
}

static void *call(void *round)
{
	for (long value = 0;; ++*(atomic_long *)round) {
		value = call_some(value);
		nap();
	}
	return NULL;
}

static void *fork_children(UNUSED void *context)
{
	for (int status;; nap()) {
		pid_t child = fork();

		if (child == 0)
			_exit(call_some(0) != CALLS_IN_A_ROW);
		CHECK(waitpid(child, &status, 0) == child && status == 0);
	}
	return NULL;
}

static void on_signal(UNUSED int signal)
{
}

static void *take_signals(UNUSED void *context)
{
	for (signal(SIGUSR1, on_signal);; nap())
		raise(SIGUSR1);
	return NULL;
}

/* No signal and no tracer wakes the parent of such a child until the child has ended. */
static void *stick(UNUSED void *context)
{
	long child = syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0);
	char byte;

	if (child == 0) {
		close(stuck[1]);
		say("stuck");
		_exit(read(stuck[0], &byte, 1) < 0);
	}
	CHECK(waitpid((pid_t)child, NULL, 0) == child);
	say("unstuck");
	return NULL;
}

static void spawn(void *(*run)(void *), void *context)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, run, context) == 0);
}

static void load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_DEEPBIND);
	long calls = 0;

	CHECK(library);
	for (const function *each = dlsym(library, "functions"); *each; each++)
		calls = (*each)(calls);
	CHECK(dlclose(library) == 0);
	say("loaded %ld", calls);
}

static void await_rounds(void)
{
	for (size_t i = 0; i < CALLERS; i++)
		for (long enough = rounds[i] + 3; rounds[i] < enough;)
			nap();
	say("running");
}

int main(int argc, char **argv)
{
	char line[512];

	allow_tracers();
	CHECK(pipe(stuck) == 0);
	while (functions[function_count])
		function_count++;
	for (size_t i = 0; i < CALLERS; i++)
		spawn(call, &rounds[i]);
	if (argc > 1 && strcmp(argv[1], "forks") == 0)
		spawn(fork_children, NULL);
	while (hear(line, sizeof(line))) {
		if (strncmp(line, "load ", 5) == 0)
			load(line + 5);
		else if (strcmp(line, "signals") == 0)
			spawn(take_signals, NULL);
		else if (strcmp(line, "stick") == 0)
			spawn(stick, NULL);
		else if (strcmp(line, "unstick") == 0)
			CHECK(write(stuck[1], "", 1) == 1);
		else
			await_rounds();
	}
	return 0;
}
