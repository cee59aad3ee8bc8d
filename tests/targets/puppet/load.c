/* Background threads that keep the process busy in different ways, and check their own work. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "puppet.h"

MARKER(work);

struct worker {
	void (*step)(long round);
	atomic_long rounds;
};

static struct worker workers[16];
static size_t worker_count;

/* The marker sits among live values, so a thread resumed in the wrong place gets a wrong sum. */
static NOINLINE long work(long round)
{
	long triple = round * 3;

	__asm__ volatile("" : "+r"(triple));
	STAP_PROBE1(test, work, round);
	__asm__ volatile("" : "+r"(triple), "+r"(round));
	return (triple ^ round) + 7;
}

static void spin_step(long round)
{
	CHECK(work(round) == ((round * 3) ^ round) + 7);
}

/* Slow enough that a test can afford to read every hit. */
static void paced_step(long round)
{
	int64_t end = now_ns() + 50000;

	spin_step(round);
	while (now_ns() < end)
		continue;
}

static void *short_life(void *round)
{
	spin_step(*(long *)round);
	return NULL;
}

static void thread_step(long round)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, short_life, &round) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
}

static void fork_step(long round)
{
	int status;
	pid_t child = fork();

	if (child == 0) {
		spin_step(round);
		_exit(0);
	}
	CHECK(child > 0 && waitpid(child, &status, 0) == child);
	CHECK(status == 0);
}

static void *worker_main(void *argument)
{
	struct worker *worker = argument;

	for (;;) {
		worker->step(worker->rounds);
		worker->rounds++;
	}
	return NULL;
}

static void hire(void (*step)(long))
{
	pthread_t thread;

	CHECK(worker_count < COUNT_OF(workers));
	workers[worker_count].step = step;
	CHECK(pthread_create(&thread, NULL, worker_main, &workers[worker_count++]) == 0);
	say("started");
}

static void spin(const char *argument UNUSED)
{
	hire(spin_step);
}

static void pace(const char *argument UNUSED)
{
	hire(paced_step);
}

static void make_threads(const char *argument UNUSED)
{
	hire(thread_step);
}

static void make_children(const char *argument UNUSED)
{
	hire(fork_step);
}

/* Answers, with the first worker's count, once each has done that many more rounds. */
static void progress(const char *rounds)
{
	long goals[COUNT_OF(workers)] = {0};

	for (size_t i = 0; i < worker_count; i++)
		goals[i] = workers[i].rounds + number(rounds);
	for (size_t i = 0; i < worker_count; i++) {
		while (workers[i].rounds < goals[i])
			CHECK(usleep(200) == 0);
	}
	say("%ld", (long)workers[0].rounds);
}

const struct command load_commands[] = {
	{"spin", spin},
	{"pace", pace},
	{"make-threads", make_threads},
	{"make-children", make_children},
	{"progress", progress},
	{NULL, NULL},
};
