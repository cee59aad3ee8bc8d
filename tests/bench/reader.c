/*
 * usage: reader BACKEND COMMAND...
 *
 * Traces the benchmark's marker through the public API, checks every hit, and prints their number.
 * It is lossless where the backend can be, so a reader that cannot keep up shows in the target's
 * time. On the kernel backends a loss fails the run.
 */
#include <sdtrace.h>
#include <stdio.h>
#include <string.h>

#include "bench.h"

static enum sdtrace_backend backend_named(const char *name)
{
	enum sdtrace_backend backend = 0;

	while (sdtrace_backend_name(backend) && strcmp(sdtrace_backend_name(backend), name) != 0)
		backend++;
	return backend;
}

/* Returns what went wrong, or NULL. */
static const char *trace(struct sdtrace *tracer, char **command)
{
	const struct sdtrace_event *event;
	uint64_t time = 1;
	long hits = 0;
	int result;

	if (sdtrace_add(tracer, "test:bench", NULL) < 0 ||
	    sdtrace_spawn(tracer, command, NULL) < 0 || sdtrace_start(tracer) < 0)
		return sdtrace_error(tracer);

	while ((result = sdtrace_next(tracer, -1, &event)) > 0) {
		if (event->type != SDTRACE_EVENT_HIT)
			continue;
		if (sdtrace_event_int(event, 0) != hits ||
		    sdtrace_event_int(event, 1) != second_argument(hits))
			return "a hit is missing or wrong";
		if (event->time < time)
			return "a timestamp is missing or out of order";
		time = event->time;
		hits++;
	}
	printf("counted %ld\n", hits);
	return result < 0 ? sdtrace_error(tracer) : NULL;
}

int main(int argc, char **argv)
{
	struct sdtrace_options options = {.size = sizeof(options), .flags = SDTRACE_LOSSLESS};
	struct sdtrace *tracer;

	if (argc > 2)
		options.backend = backend_named(argv[1]);
	if (options.backend == SDTRACE_BACKEND_TRACEFS || options.backend == SDTRACE_BACKEND_PERF)
		options.flags = 0;
	if (argc < 3 || sdtrace_new(&options, &tracer) < 0) {
		fputs("usage: reader BACKEND COMMAND...\n", stderr);
		return 2;
	}

	const char *trouble = trace(tracer, argv + 2);

	if (trouble)
		fprintf(stderr, "reader: %s\n", trouble);
	sdtrace_free(tracer);
	return trouble != NULL;
}
