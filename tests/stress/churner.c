/*
 * churner PID SEED wild|tame|trapping [MONITOR]
 *
 * A host that attaches to targets/churn, changes its probes at random, checks every hit, and
 * detaches. For each number on its input it does that many cycles, and prints totals as JSON.
 * The environment has BACKEND, and the paths PROGRAM and PLUGIN. When tame, it sticks to jumps.
 * When trapping, it has the same probes, but begins with breakpoints and switches now and then.
 */
#include <inttypes.h>
#include <malloc.h>
#include <time.h>

#include "api/stage.h"
#include "targets/churn/facts.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MOST_CHANGES 4
#define STAMP_SLOTS 4096

enum check {
	CHECK_NOTHING,
	CHECK_MARKER,
	CHECK_BAD_POINTER,
	CHECK_ENTRY,
	CHECK_RETURN,
};

/* The first is always there, and shows the order of a thread's hits. */
static const struct choice {
	const char *kind, *file, *rest;
	enum check check;
	bool is_wild;
} choices[] = {
	{"usdt", "PROGRAM", "test:churn(arg0, arg1, str(arg2), arg3)", CHECK_MARKER, false},
	{"usdt", "PROGRAM", "test:guarded", CHECK_NOTHING, false},
	{"usdt", "PLUGIN", "test:plugin(str(arg0))", CHECK_NOTHING, false},
	{"uprobe", "PROGRAM", "mix(arg0, arg1)", CHECK_ENTRY, false},
	{"uretprobe", "PROGRAM", "mix(u64(retval))", CHECK_RETURN, true},
	{"uprobe", "PROGRAM", "mix+*()", CHECK_NOTHING, true},
	{"uprobe", "PROGRAM", "touch+*()", CHECK_NOTHING, true},
	{"usdt", "PROGRAM", "test:churn(*arg4) if arg0 == 1", CHECK_NOTHING, true},
	{"usdt", "PROGRAM", "test:churn(str(arg4))", CHECK_BAD_POINTER, true},
};

static struct {
	pid_t pid;
	unsigned int seed;
	bool wild, trapping;
	const char *monitor;
	uint64_t cycles, changes, hits, lost, breakpoints;
} run;

static struct cycle {
	struct sdtrace *tracer;
	struct sdtrace_probe *probes[COUNT_OF(choices)];
	bool disabled[COUNT_OF(choices)];
	bool paused, without_jumps;
	struct {
		pid_t tid;
		uint64_t stamps[CONTEXTS];
	} threads[STAMP_SLOTS]; /* a cache: a clash only costs a check */
} cycle;

static unsigned int random_below(unsigned int limit)
{
	return (unsigned int)rand_r(&run.seed) % limit;
}

/* ---- Hits ---- */

static uint64_t field(const struct sdtrace_event *event, size_t index)
{
	const struct sdtrace_field *found = sdtrace_event_field(event, index);

	REQUIRE(found && !found->error);
	return found->value.u64;
}

static void check_marker(const struct sdtrace_event *event)
{
	uint64_t context = field(event, 0), stamp = field(event, 1);
	const struct sdtrace_field *words = sdtrace_event_field(event, 2);
	__auto_type thread = &cycle.threads[event->tid % STAMP_SLOTS];

	REQUIRE(context < CONTEXTS && field(event, 3) == seal_of(context, stamp));
	if (words->error && backend_under_test() != SDTRACE_BACKEND_PERF)
		give_up(__FILE__, __LINE__, words->error);
	REQUIRE(words->error || strcmp(words->value.data, context_words[context]) == 0);
	if (thread->tid != event->tid)
		memset(thread, 0, sizeof(*thread));
	if (stamp <= thread->stamps[context])
		printf("thread %d, context %" PRIu64 ": %" PRIu64 " after %" PRIu64 "\n",
		       event->tid, context, stamp, thread->stamps[context]);
	REQUIRE(stamp > thread->stamps[context]);
	thread->tid = event->tid;
	thread->stamps[context] = stamp;
}

static void check_event(const struct sdtrace_event *event)
{
	const struct choice *choice = event->user;

	run.lost += event->lost;
	if (event->type == SDTRACE_EVENT_WARNING)
		printf("warning: %s\n", event->message);
	if (event->type != SDTRACE_EVENT_HIT)
		return;
	run.hits++;
	if (choice->check == CHECK_MARKER)
		check_marker(event);
	else if (choice->check == CHECK_BAD_POINTER)
		REQUIRE(sdtrace_event_field(event, 0)->error);
	else if (choice->check == CHECK_ENTRY)
		REQUIRE(field(event, 0) == ~field(event, 1));
	else if (choice->check == CHECK_RETURN)
		REQUIRE((uint8_t)field(event, 0) == MIX_TAG);
}

static int64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void read_a_while(void)
{
	const struct sdtrace_event *event;

	for (int64_t end = now_us() + random_below(4000); now_us() < end;) {
		int result = sdtrace_next(cycle.tracer, 1, &event);

		if (result != 1 && result != -EAGAIN)
			give_up(__FILE__, __LINE__,
				result ? sdtrace_error(cycle.tracer) : "no target");
		if (result == 1)
			check_event(event);
	}
}

/* ---- Changes ---- */

static void add(size_t index)
{
	const struct choice *choice = &choices[index];
	char text[4200];

	if (choice->is_wild && !run.wild)
		return;
	snprintf(text, sizeof(text), "%s:%s:%s", choice->kind, setting(choice->file), choice->rest);
	/* The perf backend takes 50 ms to remove each site. */
	if (backend_under_test() == SDTRACE_BACKEND_PERF && strstr(text, "mix+*"))
		return;
	MUST(cycle.tracer, sdtrace_add(cycle.tracer, text, &cycle.probes[index]));
	sdtrace_probe_set_user(cycle.probes[index], (void *)choice);
	cycle.disabled[index] = false;
}

static void change(void)
{
	struct sdtrace *tracer = cycle.tracer;
	size_t index = random_below(COUNT_OF(choices));
	struct sdtrace_probe *probe = cycle.probes[index];
	unsigned int what = random_below(8);

	run.changes++;
	if (what == 0) {
		cycle.paused = !cycle.paused;
		MUST(tracer, cycle.paused ? sdtrace_pause(tracer) : sdtrace_resume(tracer));
	} else if (what == 1 && (run.wild || run.trapping) &&
		   backend_under_test() == SDTRACE_BACKEND_JUMP) {
		cycle.without_jumps = !cycle.without_jumps;
		MUST(tracer, sdtrace_set_jumps(tracer, !cycle.without_jumps));
	} else if (!probe) {
		add(index);
	} else if (what == 2 && index > 0) {
		MUST(tracer, sdtrace_remove(tracer, probe));
		cycle.probes[index] = NULL;
	} else {
		cycle.disabled[index] = !cycle.disabled[index];
		MUST(tracer, cycle.disabled[index] ? sdtrace_disable(tracer, probe)
						   : sdtrace_enable(tracer, probe));
	}
}

static void count_breakpoints(void)
{
	const struct sdtrace_site *site;

	for (size_t i = 0; i < COUNT_OF(choices); i++)
		for (size_t j = 0;
		     cycle.probes[i] && (site = sdtrace_probe_site(cycle.probes[i], j)); j++)
			run.breakpoints += site->mechanism == SDTRACE_SITE_BREAKPOINT;
}

static void one_cycle(void)
{
	struct sdtrace_options options = {.buffer_size = (size_t)16384 << random_below(6),
					  .monitor_path = run.monitor};
	const struct sdtrace_event *event;

	if (!kernel_is_under_test() && random_below(4) == 0)
		options.flags |= SDTRACE_LOSSLESS;
	if (random_below(4) == 0)
		options.flags |= SDTRACE_NO_FOLLOW;
	if (random_below(16) == 0)
		options.flags |= SDTRACE_SYSTEM_CLOCK;
	if (random_below(16) == 0 && run.wild) {
		options.flags |= SDTRACE_STACKS;
		options.stack_size = 1024;
	}
	memset(&cycle, 0, sizeof(cycle));

	struct sdtrace *tracer = cycle.tracer = tracer_new(&options);

	/* The kernel takes 50 ms to remove each probe, so it gets fewer. */
	for (size_t i = 0; i < COUNT_OF(choices); i++)
		if (i == 0 || random_below(kernel_is_under_test() ? 16 : 4) == 0)
			add(i);
	cycle.without_jumps = run.trapping;
	if (run.trapping)
		MUST(tracer, sdtrace_set_jumps(tracer, false));
	MUST(tracer, sdtrace_attach(tracer, run.pid, NULL));
	MUST(tracer, sdtrace_start(tracer));
	for (unsigned int left = kernel_is_under_test() ? 1 : random_below(MOST_CHANGES) + 1;
	     left > 0; left--) {
		read_a_while();
		change();
	}
	read_a_while();
	count_breakpoints();
	if (random_below(2)) {
		int result;

		MUST(tracer, sdtrace_stop(tracer));
		while ((result = sdtrace_next(tracer, DEADLINE_MS, &event)) == 1)
			check_event(event);
		MUST(tracer, result);
	}
	sdtrace_free(tracer);
	run.cycles++;
}

int main(int argc, char **argv)
{
	char line[32];

	REQUIRE(argc == 4 || argc == 5);
	run.pid = (pid_t)strtol(argv[1], NULL, 10);
	run.seed = (unsigned int)strtoul(argv[2], NULL, 10);
	run.wild = strcmp(argv[3], "wild") == 0;
	run.trapping = strcmp(argv[3], "trapping") == 0;
	run.monitor = argv[4];
	setvbuf(stdout, NULL, _IOLBF, 0);
	while (fgets(line, sizeof(line), stdin)) {
		for (long left = strtol(line, NULL, 10); left > 0; left--)
			one_cycle();

		struct mallinfo2 heap = mallinfo2();

		printf("{\"cycles\": %" PRIu64 ", \"changes\": %" PRIu64 ", \"hits\": %" PRIu64
		       ", \"lost\": %" PRIu64 ", \"breakpoints\": %" PRIu64 ", \"heap\": %zu}\n",
		       run.cycles, run.changes, run.hits, run.lost, run.breakpoints,
		       heap.uordblks + heap.hblkhd);
	}
	return 0;
}
