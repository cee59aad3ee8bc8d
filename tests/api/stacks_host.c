/*
 * A profiler in small, for tools/test_stacks.py: it keeps each hit's frames, and only names them
 *once the targets are gone. Unless -l is given it does not even read hits before then.
 *
 *	stacks_host [-l] [-s STACK_SIZE] [-b BUFFER_SIZE] PROBE (PID | -- COMMAND...)
 *
 * With -l it sends SIGUSR1 to a process at the start and after each hit. It prints a "hit" line,
 *and under it a "frame" line for each frame and a "symbol" line for each of that one's symbols.
 */
#include <inttypes.h>
#include <signal.h>

#include "stage.h"

#define MOST_HITS 4096

struct hit {
	pid_t pid, tid;
	int64_t value;
	bool cut;
	size_t count;
	const struct sdtrace_frame **frames;
};

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

static struct hit keep(const struct sdtrace_event *event)
{
	struct hit hit = {event->pid,	    event->tid,		sdtrace_event_int(event, 0),
			  event->stack_cut, event->frame_count, NULL};

	hit.frames = calloc(hit.count + 1, sizeof(const struct sdtrace_frame *));
	REQUIRE(hit.frames && !sdtrace_event_frame(event, hit.count));
	for (size_t i = 0; i < hit.count; i++)
		REQUIRE((hit.frames[i] = sdtrace_event_frame(event, i)));
	return hit;
}

static void print(const struct hit *hit)
{
	printf("hit\t%d\t%d\t%" PRId64 "\t%d\n", hit->pid, hit->tid, hit->value, hit->cut);
	for (size_t i = 0; i < hit->count; i++) {
		const struct sdtrace_frame *frame = hit->frames[i];
		const struct sdtrace_symbol *symbol;

		printf("frame\t%p\t%" PRIu64 "\t%s\t%" PRIu64 "\n", (const void *)frame,
		       frame->address, or_empty(frame->file), frame->link_address);
		for (size_t j = 0; (symbol = sdtrace_frame_symbol(frame, j)); j++)
			printf("symbol\t%s\t%" PRIu64 "\t%s\t%" PRIu32 "\t%d\n",
			       or_empty(symbol->name), symbol->offset, or_empty(symbol->source),
			       symbol->line, symbol->inlined);
	}
}

static void read_and_print(struct sdtrace *tracer, bool live)
{
	static struct hit hits[MOST_HITS];
	const struct sdtrace_event *event;
	size_t count = 0;
	int result;

	while ((result = sdtrace_next(tracer, DEADLINE_MS, &event)) == 1) {
		REQUIRE(event->type != SDTRACE_EVENT_LOST && count < MOST_HITS);
		REQUIRE(event->type != SDTRACE_EVENT_EXIT || (!event->status && !event->signal));
		if (event->type != SDTRACE_EVENT_HIT)
			continue;
		hits[count++] = keep(event);
		if (live)
			kill(event->pid, SIGUSR1);
	}
	MUST(tracer, result);
	for (size_t i = 0; i < count; i++) {
		print(&hits[i]);
		free(hits[i].frames);
	}
}

int main(int argc, char **argv)
{
	struct sdtrace_options options = {.flags = SDTRACE_STACKS};
	struct sdtrace_probe *probe;
	bool live = false;

	for (int option; (option = getopt(argc, argv, "+ls:b:")) >= 0;) {
		live |= option == 'l';
		if (option == 's' || option == 'b')
			*(option == 's' ? &options.stack_size : &options.buffer_size) =
				strtoul(optarg, NULL, 0);
	}
	REQUIRE(optind + 2 <= argc);

	struct sdtrace *tracer = tracer_new(&options);
	pid_t pid = (pid_t)strtol(argv[optind + 1], NULL, 10);

	MUST(tracer, sdtrace_add(tracer, argv[optind], &probe));
	MUST(tracer, pid ? sdtrace_attach(tracer, pid, NULL)
			 : sdtrace_spawn(tracer, argv + optind + 2, NULL));
	MUST(tracer, sdtrace_start(tracer));
	if (live && pid)
		kill(pid, SIGUSR1);
	REQUIRE(live || has_ended(pid ? pid : sdtrace_spawned_pid(tracer)));
	read_and_print(tracer, live);
	MUST(tracer, sdtrace_probe_check(tracer, probe));
	for (size_t i = 0; sdtrace_probe_site(probe, i); i++)
		printf("site\t%d\n", sdtrace_probe_site(probe, i)->mechanism == SDTRACE_SITE_JUMP);
	sdtrace_free(tracer);
	return 0;
}
