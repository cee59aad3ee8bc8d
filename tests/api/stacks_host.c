/*
 * A profiler in small, for tools/test_stacks.py: it keeps each hit's frames, and names them only
 * once the targets are gone. It prints a "hit" line, and under it a "frame" line for each frame and
 * a "symbol" line for each of that one's symbols.
 *
 *	stacks_host [-acl] [-s STACK_SIZE] [-b BUFFER_SIZE] PROBE (PID | -- COMMAND...)
 *
 *	-a	trace all processes while the command runs
 *	-c	name the C library's frames too, whose DWARF is slow to unpack
 *	-l	read hits as they come, and not after the end; send SIGUSR1 after each, and to a PID
 *		at the start
 */
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "stage.h"

#define MOST_HITS 4096

struct hit {
	pid_t pid, tid;
	int64_t value;
	bool cut;
	size_t count;
	const struct sdtrace_frame **frames;
};

static bool names_libc;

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
		if (!names_libc && strstr(or_empty(frame->file), "/libc.so"))
			continue;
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
		REQUIRE(event->type != SDTRACE_EVENT_EXIT ||
			(event->status <= 0 && !event->signal));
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

static void trace_all(struct sdtrace *tracer, char **command)
{
	pid_t pid;
	int status;

	MUST(tracer, sdtrace_attach_all(tracer));
	MUST(tracer, sdtrace_start(tracer));
	REQUIRE(posix_spawn(&pid, command[0], NULL, NULL, command, environ) == 0);
	REQUIRE(has_ended(pid) && waitpid(pid, &status, 0) == pid && status == 0);
	MUST(tracer, sdtrace_stop(tracer));
}

static void trace_one(struct sdtrace *tracer, char **words, bool live)
{
	pid_t pid = (pid_t)strtol(words[0], NULL, 10);

	MUST(tracer,
	     pid ? sdtrace_attach(tracer, pid, NULL) : sdtrace_spawn(tracer, words + 1, NULL));
	MUST(tracer, sdtrace_start(tracer));
	if (live && pid)
		kill(pid, SIGUSR1);
	REQUIRE(live || has_ended(pid ? pid : sdtrace_spawned_pid(tracer)));
}

int main(int argc, char **argv)
{
	struct sdtrace_options options = {.flags = SDTRACE_STACKS};
	struct sdtrace_probe *probe;
	bool live = false, all = false;

	for (int option; (option = getopt(argc, argv, "+acls:b:")) >= 0;) {
		all |= option == 'a';
		names_libc |= option == 'c';
		live |= option == 'l';
		if (option == 's' || option == 'b')
			*(option == 's' ? &options.stack_size : &options.buffer_size) =
				strtoul(optarg, NULL, 0);
	}
	REQUIRE(optind + 2 <= argc);

	struct sdtrace *tracer = tracer_new(&options);

	MUST(tracer, sdtrace_add(tracer, argv[optind], &probe));
	if (all)
		trace_all(tracer, argv + optind + 2);
	else
		trace_one(tracer, argv + optind + 1, live);
	read_and_print(tracer, live);
	MUST(tracer, sdtrace_probe_check(tracer, probe));
	for (size_t i = 0; sdtrace_probe_site(probe, i); i++)
		printf("site\t%d\n", sdtrace_probe_site(probe, i)->mechanism == SDTRACE_SITE_JUMP);
	sdtrace_free(tracer);
	return 0;
}
