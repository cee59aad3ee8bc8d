#include "sdt-trace/tracing/probe_cost.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "base/util.h"
#include "sdt-trace/support/tool.h"

#define UNKNOWN (-1.0)
#define SERVERS_VARIABLE "DEBUGINFOD_URLS"
#define BATCHES 15
#define HITS_PER_CALL 2

/* A batch is long enough to time, and short enough that most are not interrupted. */
#define JUMP_CALLS 512
#define TRAP_CALLS 8

/* The jumps go round the ring before they are timed, so that its pages are there. */
#define RING_SIZE ((size_t)256 << 10)
#define JUMP_WARM_UP 8

struct method {
	enum sdtrace_backend backend;
	enum sdtrace_mechanism mechanism;
	unsigned int calls;   /* in a batch */
	unsigned int warm_up; /* batches that are not timed */
};

static const struct method by_jump = {SDTRACE_BACKEND_JUMP, SDTRACE_SITE_JUMP, JUMP_CALLS,
				      JUMP_WARM_UP};
static const struct method by_breakpoint = {SDTRACE_BACKEND_PTRACE, SDTRACE_SITE_BREAKPOINT,
					    TRAP_CALLS, 1};
static const struct method by_uprobe = {SDTRACE_BACKEND_TRACEFS, SDTRACE_SITE_UPROBE, TRAP_CALLS,
					1};

static void do_nothing(unsigned int number)
{
	(void)number;
}

static void (*volatile callee)(unsigned int) = do_nothing;

/*
 * The function that is probed. It is exported, so that stripping keeps its name. Its calls give it
 * a usual prologue and epilogue, which lie too far apart to share one jump.
 */
__attribute__((visibility("default"))) unsigned int sdt_trace_specimen(unsigned int number);

unsigned int sdt_trace_specimen(unsigned int number)
{
	callee(number);
	callee(number + 1);
	return number;
}

static unsigned int (*volatile specimen)(unsigned int) = sdt_trace_specimen;

static uint64_t time_batch(const struct method *method)
{
	uint64_t start = monotonic_ns();

	for (unsigned int i = 0; i < method->calls; i++)
		specimen(i);
	return monotonic_ns() - start;
}

static void drain(struct sdtrace *tracer)
{
	const struct sdtrace_event *event;
	int result;

	do
		result = sdtrace_next(tracer, 0, &event);
	while (result > 0 || result == -EINTR);
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The nanoseconds of a call in the median batch. `tracer` is NULL for untraced calls. */
static double time_call(const struct method *method, struct sdtrace *tracer)
{
	uint64_t times[BATCHES];

	for (unsigned int i = 0; i < method->warm_up + BATCHES; i++) {
		times[i % BATCHES] = time_batch(method);
		if (tracer)
			drain(tracer);
	}
	qsort(times, BATCHES, sizeof(*times), compare_times);

	uint64_t median = times[BATCHES / 2];

	return (double)median / method->calls;
}

static bool is_armed_by(const struct sdtrace_probe *probe, enum sdtrace_mechanism mechanism)
{
	const struct sdtrace_site *site;
	size_t count = 0;

	for (; (site = sdtrace_probe_site(probe, count)); count++)
		if (site->mechanism != mechanism)
			return false;
	return count > 0;
}

static bool arm(struct sdtrace *tracer, enum sdtrace_mechanism mechanism)
{
	static const struct sdtrace_attach_options alone = {sizeof(alone),
							    SDTRACE_ATTACH_NO_DESCENDANTS};
	AUTO_FREE char *entry_text =
		print_text("uprobe:/proc/%d/exe:sdt_trace_specimen()", getpid());
	AUTO_FREE char *return_text =
		print_text("uretprobe:/proc/%d/exe:sdt_trace_specimen()", getpid());
	struct sdtrace_probe *at_entry;
	struct sdtrace_probe *at_return;

	return sdtrace_attach(tracer, getpid(), &alone) == 0 &&
	       sdtrace_add(tracer, entry_text, &at_entry) == 0 &&
	       sdtrace_add(tracer, return_text, &at_return) == 0 && sdtrace_start(tracer) == 0 &&
	       is_armed_by(at_entry, mechanism) && is_armed_by(at_return, mechanism);
}

/* A hit that is dropped is cheaper, so a figure counts only if every one has arrived. */
static bool saw_every_hit(struct sdtrace *tracer, const struct method *method)
{
	if (sdtrace_stop(tracer) < 0)
		return false;
	drain(tracer);
	return sdtrace_get_stats(tracer)->hits ==
	       (uint64_t)(method->warm_up + BATCHES) * method->calls * HITS_PER_CALL;
}

static double measure(const struct method *method)
{
	struct sdtrace_options options = {
		.size = sizeof(options),
		.backend = method->backend,
		.flags = SDTRACE_NO_FOLLOW | SDTRACE_NESTING,
		.buffer_size = RING_SIZE,
	};
	struct sdtrace *tracer;
	double untraced = time_call(method, NULL);
	double cost = UNKNOWN;

	if (sdtrace_new(&options, &tracer) == 0 && arm(tracer, method->mechanism)) {
		double traced = time_call(method, tracer);

		if (saw_every_hit(tracer, method) && traced > untraced)
			cost = (traced - untraced) / HITS_PER_CALL;
	}
	sdtrace_free(tracer);
	return cost;
}

static void *wait_for_the_end(void *end)
{
	while (sem_wait(end) < 0 && errno == EINTR)
		continue;
	return NULL;
}

/* The second thread takes no signal, since each is meant to interrupt the first. */
static double measure_beside_a_thread(const struct method *method)
{
	sigset_t all;
	sigset_t old;
	sem_t end;
	pthread_t thread;
	double cost = UNKNOWN;

	sem_init(&end, 0, 0);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);

	bool started = pthread_create(&thread, NULL, wait_for_the_end, &end) == 0;

	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (started) {
		cost = measure(method);
		sem_post(&end);
		pthread_join(thread, NULL);
	}
	sem_destroy(&end);
	return cost;
}

/* A stripped sdt-trace would otherwise have its own debug file downloaded. */
static double measure_offline(double (*how)(const struct method *), const struct method *method)
{
	const char *value = getenv(SERVERS_VARIABLE);
	AUTO_FREE char *servers = value ? or_exit(strdup(value)) : NULL;

	unsetenv(SERVERS_VARIABLE);

	double cost = how(method);

	exit_unless(!servers || setenv(SERVERS_VARIABLE, servers, true) == 0);
	return cost;
}

static double recall(struct probe_cost *cost, double (*how)(const struct method *),
		     const struct method *method)
{
	if (!cost->is_known)
		*cost = (struct probe_cost){true, measure_offline(how, method)};
	return cost->nanoseconds;
}

double probe_cost_of(struct probe_costs *costs, enum sdtrace_mechanism mechanism)
{
	switch (mechanism) {
	case SDTRACE_SITE_JUMP:
		return costs->several_threads
			       ? recall(&costs->ordered_jump, measure_beside_a_thread, &by_jump)
			       : recall(&costs->jump, measure, &by_jump);
	case SDTRACE_SITE_BREAKPOINT:
		return recall(&costs->breakpoint, measure, &by_breakpoint);
	case SDTRACE_SITE_UPROBE:
		return recall(&costs->uprobe, measure, &by_uprobe);
	default:
		return UNKNOWN;
	}
}
