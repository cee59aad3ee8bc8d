/*
 * A program that traces itself: it times those calls of one of its functions that a filter picks.
 *
 *	cc -O2 self.c -o self $(pkg-config --cflags --libs libsdtrace)
 *	./self
 */
#include <err.h>
#include <inttypes.h>
#include <sdtrace.h>
#include <stdio.h>
#include <unistd.h>

static struct sdtrace *tracer;

static void check(int result)
{
	if (result < 0)
		errx(1, "%s", sdtrace_error(tracer));
}

/* An inlined call would have no return to probe. */
__attribute__((noinline)) static long collatz_steps(long n)
{
	long steps = 0;

	for (; n != 1; steps++)
		n = n % 2 ? 3 * n + 1 : n / 2;
	return steps;
}

int main(void)
{
	const struct sdtrace_event *event;
	struct sdtrace_probe *probe;
	long total = 0;
	int result;

	check(sdtrace_new(NULL, &tracer));
	check(sdtrace_add(tracer, "uretprobe:collatz_steps if retval > 170", &probe));
	check(sdtrace_attach(tracer, getpid(), NULL));
	check(sdtrace_start(tracer));
	check(sdtrace_probe_check(tracer, probe));

	/* The hits wait in this thread's ring. A longer job would read them as it goes. */
	for (long n = 1; n <= 1000; n++)
		total += collatz_steps(n);

	/* The target is still running, so only a stop can end the events. */
	check(sdtrace_stop(tracer));
	while ((result = sdtrace_next(tracer, -1, &event)) > 0)
		if (event->type == SDTRACE_EVENT_HIT && event->has_duration)
			printf("%" PRId64 " steps took %" PRIu64 " ns\n",
			       sdtrace_event_int(event, 0), event->duration);
	check(result);
	printf("%ld steps in all, %" PRIu64 " hits lost\n", total, sdtrace_get_stats(tracer)->lost);
	sdtrace_free(tracer);
	return 0;
}
