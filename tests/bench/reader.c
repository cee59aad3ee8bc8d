/*
 * usage: reader BACKEND lossless|lossy integers|calls|text=PREFIX PID PROBE...
 *
 * Traces a process through the public API until SIGINT, and checks every hit: the two integers of
 * the benchmark's marker, that entries and timed returns alternate, or how a string begins. It says
 * "ready" once all is armed, and at the end its totals and its own processor time.
 */
#include <errno.h>
#include <sdtrace.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "bench.h"

#define MAX_THREADS 64
#define TEXT_OPTION "text="

/* At ten nanoseconds a hit, each branch that is taken shows. */
#define USUALLY(condition) __builtin_expect(!!(condition), 1)
#define RARELY(condition) __builtin_expect(!!(condition), 0)

enum argument {
	BACKEND = 1,
	LOSS,
	CHECK,
	PID,
	FIRST_PROBE
};

enum check {
	INTEGERS,
	CALLS,
	TEXT
};

struct thread {
	pid_t tid;
	uint64_t time;
	int64_t next;
};

struct reader {
	enum check check;
	const char *prefix;
	size_t prefix_length;
	uint64_t hits;
	struct thread threads[MAX_THREADS];
};

static struct sdtrace *tracer;

static void wake(int number)
{
	(void)number;
	sdtrace_wake(tracer);
}

/* A thread's numbers only rise. If the totals agree too, none was missed or repeated. */
static bool has_integers(struct reader *reader, const struct sdtrace_event *hit)
{
	struct thread *thread = reader->threads;
	int64_t first = sdtrace_event_int(hit, 0);

	while (RARELY(thread->tid != hit->tid) && thread->tid)
		if (++thread == reader->threads + MAX_THREADS)
			return false;
	if (RARELY(first < thread->next || !hit->time || hit->time < thread->time))
		return false;
	*thread = (struct thread){hit->tid, hit->time, first + 1};
	return sdtrace_event_int(hit, 1) == second_argument(first);
}

static bool alternates(struct reader *reader, const struct sdtrace_event *hit)
{
	if (reader->hits % 2 == 0)
		return hit->site->kind == SDTRACE_KIND_ENTRY;
	return hit->site->kind == SDTRACE_KIND_RETURN && hit->has_duration;
}

static bool has_text(struct reader *reader, const struct sdtrace_event *hit)
{
	return strncmp(sdtrace_event_string(hit, 0), reader->prefix, reader->prefix_length) == 0;
}

static bool is_right(struct reader *reader, const struct sdtrace_event *hit)
{
	if (USUALLY(reader->check == INTEGERS))
		return has_integers(reader, hit);
	return reader->check == CALLS ? alternates(reader, hit) : has_text(reader, hit);
}

static bool choose_check(struct reader *reader, const char *name)
{
	if (strncmp(name, TEXT_OPTION, strlen(TEXT_OPTION)) == 0) {
		reader->check = TEXT;
		reader->prefix = name + strlen(TEXT_OPTION);
		reader->prefix_length = strlen(reader->prefix);
		return true;
	}
	reader->check = strcmp(name, "calls") == 0 ? CALLS : INTEGERS;
	return reader->check == CALLS || strcmp(name, "integers") == 0;
}

static int new_tracer(const char *backend, const char *loss)
{
	struct sdtrace_options options = {
		.size = sizeof(options),
		.flags = strcmp(loss, "lossless") == 0 ? SDTRACE_LOSSLESS : 0,
	};

	while (sdtrace_backend_name(options.backend) &&
	       strcmp(sdtrace_backend_name(options.backend), backend) != 0)
		options.backend++;
	return sdtrace_new(&options, &tracer);
}

/* These return what went wrong, or NULL. */
static const char *start(pid_t pid, char **probes)
{
	for (; *probes; probes++)
		if (sdtrace_add(tracer, *probes, NULL) < 0)
			return sdtrace_error(tracer);
	if (sdtrace_attach(tracer, pid, NULL) < 0 || sdtrace_start(tracer) < 0)
		return sdtrace_error(tracer);
	sigaction(SIGINT, &(struct sigaction){.sa_handler = wake}, NULL);
	puts("ready");
	fflush(stdout);
	return NULL;
}

static const char *read_hits(struct reader *reader)
{
	const struct sdtrace_event *event;
	clock_t before = clock();
	int result;

	while ((result = sdtrace_next(tracer, -1, &event))) {
		if (RARELY(result < 0)) {
			if (result != -EINTR || sdtrace_stop(tracer) < 0)
				return sdtrace_error(tracer);
		} else if (USUALLY(event->type == SDTRACE_EVENT_HIT)) {
			if (RARELY(!is_right(reader, event)))
				return "a hit is wrong or out of order";
			reader->hits++;
		}
	}
	printf("delivered=%llu lost=%llu cpu_ns=%.0f\n", (unsigned long long)reader->hits,
	       (unsigned long long)sdtrace_get_stats(tracer)->lost,
	       (double)(clock() - before) * 1e9 / CLOCKS_PER_SEC);
	return NULL;
}

int main(int argc, char **argv)
{
	struct reader reader = {0};

	if (argc <= FIRST_PROBE || !choose_check(&reader, argv[CHECK]) ||
	    new_tracer(argv[BACKEND], argv[LOSS]) < 0) {
		fputs("usage: reader BACKEND lossless|lossy CHECK PID PROBE...\n", stderr);
		return 2;
	}

	const char *trouble = start((pid_t)strtol(argv[PID], NULL, 10), argv + FIRST_PROBE);

	if (!trouble)
		trouble = read_hits(&reader);
	if (trouble)
		fprintf(stderr, "reader: %s\n", trouble);
	signal(SIGINT, SIG_IGN);
	sdtrace_free(tracer);
	return trouble != NULL;
}
