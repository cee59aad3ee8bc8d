/* Runs work() once, or in threads under a stream of signals, and prints its result and rounds. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "../target.h"
#include "rounds.h"

#define THREADS 3
#define LEAST_SIGNALS 150

#ifndef PAUSE_NS
#define PAUSE_NS 15000
#endif

static atomic_long rounds;
static __thread timer_t timer;
static __thread volatile long signals;

/* One at a time, with a pause that varies, so that a slow tracer still lets the work advance. */
static void set_timer(void)
{
	struct itimerspec once = {.it_value.tv_nsec = PAUSE_NS * (1 + signals % 23)};

	CHECK(timer_settime(timer, 0, &once, NULL) == 0);
}

static void on_timer(int signal UNUSED)
{
	signals++;
	set_timer();
}

static void *repeat(void *out)
{
	struct sigevent to_self = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
	uint64_t *result = out;

	to_self._sigev_un._tid = (pid_t)thread_id();
	CHECK(timer_create(CLOCK_MONOTONIC, &to_self, &timer) == 0);
	set_timer();
	*result = work();
	for (rounds++; signals < LEAST_SIGNALS; rounds++)
		CHECK(work() == *result);
	return NULL;
}

static void storm(void)
{
	struct sigaction action = {.sa_handler = on_timer, .sa_flags = SA_RESTART};
	pthread_t threads[THREADS];
	uint64_t results[THREADS];

	CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, repeat, &results[i]) == 0);
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_join(threads[i], NULL) == 0 && results[i] == results[0]);
	say("result %lx rounds %ld", results[0], (long)rounds);
}

static void once(void)
{
	say("result %lx rounds 1", work());
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {{"once", once}, {"storm", storm}};

	return run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);
}
