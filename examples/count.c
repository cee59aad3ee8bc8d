/*
 * Counts the hits of a probe in a command.
 *
 *	cc count.c -o count $(pkg-config --cflags --libs libsdtrace)
 *	./count python:gc__start /usr/bin/python3.11 -c 'import gc; gc.collect()'
 */
#include <inttypes.h>
#include <sdtrace.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	const struct sdtrace_event *event;
	struct sdtrace_probe *probe;
	struct sdtrace *tracer;
	uint64_t hits = 0, lost = 0;
	int result;

	if (argc < 3 || sdtrace_new(NULL, &tracer) < 0) {
		fputs("usage: count PROBE COMMAND [ARG]...\n", stderr);
		return 2;
	}
	if ((result = sdtrace_add(tracer, argv[1], &probe)) == 0 &&
	    (result = sdtrace_spawn(tracer, argv + 2, NULL)) == 0 &&
	    (result = sdtrace_start(tracer)) == 0) {
		while ((result = sdtrace_next(tracer, -1, &event)) > 0) {
			hits += event->type == SDTRACE_EVENT_HIT;
			lost += event->lost;
		}
	}
	if (result == 0 && (result = sdtrace_probe_check(tracer, probe)) == 0)
		printf("%" PRIu64 " hits, %" PRIu64 " lost\n", hits, lost);
	else
		fprintf(stderr, "count: %s\n", sdtrace_error(tracer));
	sdtrace_free(tracer);
	return result < 0;
}
