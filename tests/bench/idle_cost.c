/*
 * usage: idle_cost dlopen|fork|shell|signal ROUNDS [IDLE_THREADS]
 *
 * Times an operation that a tracer has to follow though no probe fires, and prints the nanoseconds
 * of one round. never() is there to be probed.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "../targets/target.h"

#define LIBRARY "libz.so.1"
#define SMALL_STACK (256 << 10)

static pthread_barrier_t started;

NOINLINE int never(int n)
{
	return n + getpid();
}

static void *idle(void *unused)
{
	pthread_barrier_wait(&started);
	pause();
	return unused;
}

static void start_threads(long count)
{
	pthread_attr_t attributes;
	pthread_t thread;

	CHECK(pthread_barrier_init(&started, NULL, (unsigned int)count + 1) == 0);
	CHECK(pthread_attr_init(&attributes) == 0);
	CHECK(pthread_attr_setstacksize(&attributes, SMALL_STACK) == 0);
	for (long i = 0; i < count; i++)
		CHECK(pthread_create(&thread, &attributes, idle, NULL) == 0);
	pthread_barrier_wait(&started);
}

static void load_and_unload(long rounds)
{
	for (long i = 0; i < rounds; i++) {
		void *library = dlopen(LIBRARY, RTLD_NOW);

		CHECK(library && dlclose(library) == 0);
	}
}

static void await_success(pid_t child)
{
	int status;

	CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void fork_and_wait(long rounds)
{
	for (long i = 0; i < rounds; i++) {
		pid_t child = fork();

		if (child == 0)
			_exit(0);
		await_success(child);
	}
}

static void run_shell_loop(long rounds)
{
	char script[128];

	snprintf(script, sizeof(script),
		 "i=0; while [ $i -lt %ld ]; do /bin/true || exit; i=$((i + 1)); done", rounds);

	pid_t child = fork();

	if (child == 0)
		_exit(execl("/bin/sh", "sh", "-c", script, NULL));
	await_success(child);
}

static volatile long signals_taken;

static void count_signal(int number UNUSED)
{
	signals_taken++;
}

static void raise_signals(long rounds)
{
	CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_signal}, NULL) == 0);
	for (long i = 0; i < rounds; i++)
		raise(SIGUSR1);
	CHECK(signals_taken == rounds);
}

int main(int argc, char **argv)
{
	CHECK(argc == 3 || argc == 4);

	void (*operation)(long) = strcmp(argv[1], "dlopen") == 0   ? load_and_unload
				  : strcmp(argv[1], "fork") == 0   ? fork_and_wait
				  : strcmp(argv[1], "signal") == 0 ? raise_signals
								   : run_shell_loop;
	long rounds = number(argv[2]);

	start_threads(argc == 4 ? number(argv[3]) : 0);

	int64_t start = now_ns();

	operation(rounds);
	say("ns=%ld", (long)(now_ns() - start) / rounds);
	return 0;
}
