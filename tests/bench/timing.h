/*
 * How a target times its loop. COUNT is the rounds for each thread. If it is "-", the target says
 * "ready" and takes a count from each line of its input, so a tracer can attach in between.
 *
 * Each answer has the hits, and summed over the threads, the nanoseconds on the wall and on a
 * processor and the voluntary context switches, of which each ptrace stop is one.
 */
#pragma once

#include <pthread.h>
#include <sys/resource.h>

#include "../targets/target.h"

#define MAX_THREADS 64

/* Runs the rounds from `first` up to `end`, and returns how many fired. */
typedef long timed_loop(long first, long end);

struct timing {
	timed_loop *loop;
	pthread_barrier_t *start;
	long first, end;
	long fired, wall_ns, cpu_ns, switches;
};

static inline long thread_cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline long voluntary_switches(void)
{
	struct rusage usage;

	CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
	return usage.ru_nvcsw;
}

static inline void *time_thread(void *argument)
{
	struct timing *timing = argument;

	pthread_barrier_wait(timing->start);

	long switches = voluntary_switches(), cpu = thread_cpu_ns(), wall = now_ns();

	timing->fired = timing->loop(timing->first, timing->end);
	timing->wall_ns = now_ns() - wall;
	timing->cpu_ns = thread_cpu_ns() - cpu;
	timing->switches = voluntary_switches() - switches;
	return NULL;
}

/* The caller is the first of the threads. */
static inline void time_rounds(timed_loop *loop, long first, long end, long threads)
{
	struct timing each[MAX_THREADS], sum = {0};
	pthread_t ids[MAX_THREADS];
	pthread_barrier_t start;

	CHECK(pthread_barrier_init(&start, NULL, (unsigned int)threads) == 0);
	for (long i = 0; i < threads; i++) {
		each[i] =
			(struct timing){.loop = loop, .start = &start, .first = first, .end = end};
		CHECK(i == 0 || pthread_create(&ids[i], NULL, time_thread, &each[i]) == 0);
	}
	time_thread(&each[0]);
	for (long i = 0; i < threads; i++) {
		CHECK(i == 0 || pthread_join(ids[i], NULL) == 0);
		sum.fired += each[i].fired;
		sum.wall_ns += each[i].wall_ns;
		sum.cpu_ns += each[i].cpu_ns;
		sum.switches += each[i].switches;
	}
	pthread_barrier_destroy(&start);
	say("fired=%ld wall_ns=%ld cpu_ns=%ld switches=%ld", sum.fired, sum.wall_ns, sum.cpu_ns,
	    sum.switches);
}

static inline int run_timed(timed_loop *loop, const char *count, long threads)
{
	char line[32];

	if (threads < 1 || threads > MAX_THREADS)
		return CHECK_FAILED;
	if (strcmp(count, "-") != 0) {
		time_rounds(loop, 0, number(count), threads);
		return 0;
	}
	allow_tracers();
	say("ready");
	for (long done = 0; hear(line, sizeof(line)); done += number(line))
		time_rounds(loop, done, done + number(line), threads);
	return 0;
}
