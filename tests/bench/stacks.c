/*
 * usage: stacks BACKEND on|off DEPTH main|thread
 *
 * What a stack adds to a hit. The program traces a copy of itself, which fires in bursts that fit a
 * ring and prints the median time of a hit. The reader prints its own processor time for each.
 */
#include <pthread.h>
#include <sdtrace.h>

#include "../targets/target.h"

#define BURSTS 201
#define BURST 250
#define PAUSE_US 5000
#define FRAME_BYTES 112

MARKER(stack);

static int compare_times(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

static NOINLINE void fire(void)
{
	static int64_t times[BURSTS];

	for (int burst = 0; burst < BURSTS; burst++) {
		int64_t start = now_ns();

		for (int i = 0; i < BURST; i++)
			FIRE(stack, i);
		times[burst] = now_ns() - start;
		usleep(PAUSE_US);
	}
	qsort(times, BURSTS, sizeof(times[0]), compare_times);
	say("target: %lld ns", (long long)(times[BURSTS / 2] / BURST));
}

static NOINLINE void *descend(void *depth) /* NOLINT(misc-no-recursion) */
{
	char room[FRAME_BYTES];

	if (--*(long *)depth > 0)
		descend(depth);
	else
		fire();
	__asm__ volatile("" : : "r"(room) : "memory");
	return NULL;
}

static int be_target(long depth, bool in_thread)
{
	pthread_t thread;

	if (in_thread)
		CHECK(!pthread_create(&thread, NULL, descend, &depth) &&
		      !pthread_join(thread, NULL));
	else
		descend(&depth);
	return 0;
}

int main(int argc, char **argv)
{
	struct sdtrace_options options = {.size = sizeof(options)};
	const struct sdtrace_event *event;
	struct sdtrace *tracer;
	uint64_t frames = 0;

	CHECK(argc == 5);
	if (strcmp(argv[1], "target") == 0)
		return be_target(number(argv[3]), strcmp(argv[4], "thread") == 0);
	while (sdtrace_backend_name(options.backend) &&
	       strcmp(sdtrace_backend_name(options.backend), argv[1]) != 0)
		options.backend++;
	options.flags = strcmp(argv[2], "on") == 0 ? SDTRACE_STACKS : 0;
	argv[1] = "target";
	CHECK(sdtrace_new(&options, &tracer) == 0 && sdtrace_add(tracer, "test:stack", NULL) == 0);
	CHECK(sdtrace_spawn(tracer, argv, NULL) == 0 && sdtrace_start(tracer) == 0);

	clock_t start = clock();

	while (sdtrace_next(tracer, -1, &event) > 0)
		frames += event->frame_count;

	double ns = (double)(clock() - start) * 1e9 / CLOCKS_PER_SEC;
	const struct sdtrace_stats *stats = sdtrace_get_stats(tracer);

	say("reader: %.0f ns for %.0f frames; %llu lost", ns / (double)stats->hits,
	    (double)frames / (double)stats->hits, (unsigned long long)stats->lost);
	sdtrace_free(tracer);
	return 0;
}
