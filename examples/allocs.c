/*
 * A profiler: which call stacks ask malloc() for the most bytes. Ctrl-C ends it early.
 *
 *	cc allocs.c -o allocs $(pkg-config --cflags --libs libsdtrace)
 *	./allocs ls -l
 *	./allocs -p PID
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <sdtrace.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

#define DEPTH 8	   /* callers that tell stacks apart */
#define TOP 10	   /* stacks to print */
#define BATCH 4096 /* events between looks at the other descriptors */

struct stack {
	/* Equal frames are one pointer, which lives as long as the tracer: this is the key. */
	const struct sdtrace_frame *callers[DEPTH];
	uint64_t bytes, calls;
	struct stack *next;
};

static struct sdtrace *tracer;
static struct stack *stacks;
static void *by_callers;

/* However a host ends, its targets are restored, so it may simply exit. */
static void check(int result)
{
	if (result < 0)
		errx(1, "%s", sdtrace_error(tracer));
}

static int compare_callers(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(stacks->callers));
}

static void count(const struct sdtrace_event *hit)
{
	struct stack key = {.next = stacks};

	for (size_t i = 0; i < DEPTH; i++)
		key.callers[i] = sdtrace_event_frame(hit, i + 1); /* frame 0 is malloc() */

	struct stack **found = tfind(&key, &by_callers, compare_callers);

	if (!found) {
		if (!(stacks = malloc(sizeof(key))))
			err(1, "malloc");
		*stacks = key;
		if (!(found = tsearch(stacks, &by_callers, compare_callers)))
			err(1, "tsearch");
	}
	(*found)->bytes += (uint64_t)sdtrace_event_int(hit, 0);
	(*found)->calls++;
}

/* Returns false once the trace has ended. */
static bool read_batch(void)
{
	const struct sdtrace_event *event;

	for (int i = 0; i < BATCH; i++) {
		int result = sdtrace_next(tracer, 0, &event);

		if (result == 0 || result == -EAGAIN)
			return result != 0;
		check(result);
		if (event->type == SDTRACE_EVENT_HIT)
			count(event);
		else if (event->type == SDTRACE_EVENT_WARNING)
			warnx("%s", event->message);
	}
	return true;
}

static void watch(int epoll, int fd)
{
	struct epoll_event readable = {.events = EPOLLIN, .data.fd = fd};

	if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &readable) < 0)
		err(1, "epoll_ctl");
}

/* Call this after the spawn: a command would inherit the blocked signals. */
static void run(void)
{
	int epoll = epoll_create1(EPOLL_CLOEXEC);
	struct epoll_event ready;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	watch(epoll, signalfd(-1, &signals, SFD_CLOEXEC));
	watch(epoll, sdtrace_fd(tracer));

	check(sdtrace_start(tracer));
	warnx("tracing");
	/* After the stop, reading goes on until all that was recorded has been delivered. */
	while (read_batch())
		if (epoll_wait(epoll, &ready, 1, -1) == 1 && ready.data.fd != sdtrace_fd(tracer))
			check(sdtrace_stop(tracer));
}

/* A frame has a symbol for each function that was inlined there, and one for its own. */
static void print_frame(const struct sdtrace_frame *frame)
{
	const struct sdtrace_symbol *symbol;

	for (size_t i = 0; (symbol = sdtrace_frame_symbol(frame, i)); i++) {
		printf("\t%s", symbol->name ? symbol->name : "?");
		if (symbol->source)
			printf(" at %s:%" PRIu32, symbol->source, symbol->line);
		else if (frame->file)
			printf(" in %s", frame->file);
		putchar('\n');
	}
}

static void print_top(void)
{
	for (int rank = 0; rank < TOP; rank++) {
		struct stack *top = NULL;

		for (struct stack *stack = stacks; stack; stack = stack->next)
			if (stack->calls && (!top || stack->bytes > top->bytes))
				top = stack;
		if (!top)
			return;
		printf("%" PRIu64 " bytes in %" PRIu64 " calls\n", top->bytes, top->calls);
		for (size_t i = 0; i < DEPTH && top->callers[i]; i++)
			print_frame(top->callers[i]);
		top->calls = 0; /* printed */
	}
}

int main(int argc, char **argv)
{
	struct sdtrace_options options = {
		.size = sizeof(options),
		.flags = SDTRACE_STACKS | SDTRACE_LOSSLESS,
	};
	struct sdtrace_probe *probe;

	if (argc < 2)
		errx(2, "usage: allocs (-p PID | COMMAND [ARG]...)");
	check(sdtrace_new(&options, &tracer));
	check(sdtrace_add(tracer, "uprobe:libc:malloc(size=arg0)", &probe));
	if (argc == 3 && strcmp(argv[1], "-p") == 0)
		check(sdtrace_attach(tracer, (pid_t)strtol(argv[2], NULL, 10), NULL));
	else
		check(sdtrace_spawn(tracer, argv + 1, NULL));
	run();
	check(sdtrace_probe_check(tracer, probe));
	print_top();

	const struct sdtrace_stats *stats = sdtrace_get_stats(tracer);

	printf("%" PRIu64 " calls in all, %" PRIu64 " lost\n", stats->hits, stats->lost);
	sdtrace_free(tracer);
	return 0;
}
