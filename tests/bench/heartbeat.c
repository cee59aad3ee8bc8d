/*
 * A process that notices being stopped. One thread keeps taking short naps, and one that lasts too
 * long is a pause, unless the thread was only waiting for a processor. With the argument "signals",
 * it also takes a signal at each beat, for which it has to wait for its tracer.
 *
 * Each line of input is answered with the longest pause since the line before, and their sum. The
 * line "call" first calls every function of many.S once.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "../targets/target.h"

#define NAP_NS 50000
#define PAUSE_NS 300000

extern long (*const functions[])(long);

static atomic_long beats, longest, paused;
static bool takes_signals;

static void nap(void)
{
	nanosleep(&(struct timespec){0, NAP_NS}, NULL);
}

/* The second number in schedstat: nanoseconds spent in a run queue. */
static long queued(int schedstat)
{
	char text[128] = "";

	CHECK(pread(schedstat, text, sizeof(text) - 1, 0) > 0);
	return number(strchr(text, ' '));
}

/* A clock that stands still while this thread waits for a processor. */
static long own_clock(int schedstat)
{
	for (;;) {
		long before = queued(schedstat), now = now_ns();

		if (queued(schedstat) == before)
			return now - before;
	}
}

static void on_signal(UNUSED int signal)
{
}

static void *beat(UNUSED void *context)
{
	int schedstat = open("/proc/thread-self/schedstat", O_RDONLY);

	prctl(PR_SET_TIMERSLACK, 1);
	for (long last = own_clock(schedstat);; beats++) {
		if (takes_signals)
			raise(SIGUSR1);
		nap();

		long gap = own_clock(schedstat) - last;

		last += gap;
		if (gap > longest)
			longest = gap;
		if (gap > PAUSE_NS)
			paused += gap;
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t heart;
	char line[16];

	takes_signals = argc > 1 && strcmp(argv[1], "signals") == 0;
	signal(SIGUSR1, on_signal);
	allow_tracers();
	CHECK(pthread_create(&heart, NULL, beat, NULL) == 0);
	while (hear(line, sizeof(line))) {
		long calls = 0;

		for (size_t i = 0; strcmp(line, "call") == 0 && functions[i]; i++)
			calls = functions[i](calls);
		/* A pause that has just ended has to be counted. */
		for (long enough = beats + 2; beats < enough;)
			nap();
		say("longest_ns=%ld paused_ns=%ld calls=%ld", atomic_exchange(&longest, 0),
		    atomic_exchange(&paused, 0), calls);
	}
	return 0;
}
