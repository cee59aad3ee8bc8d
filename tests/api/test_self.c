/* A process that traces itself. */
#include <pthread.h>
#include <sdt/provider.h>
#include <sdt/sdt.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "stage.h"

/*
 * Several times what the smallest ring holds. The hits are few and large, so that a slow machine
 * fires them well before the monitor takes the reader for stuck.
 */
#define FLOOD 100
#define LARGE_TICK "self:tick(arg0, buf(arg1, 200))"

struct tally {
	int64_t hits, lost, last;
};

static struct sdtrace *tracer;
static unsigned long named_tracer;

/* Stands in for libc's, since only a kernel with Yama would show the call's effect. */
__attribute__((visibility("default"))) int prctl(int option, ...)
{
	unsigned long words[4];
	va_list arguments;

	va_start(arguments, option);
	for (size_t i = 0; i < 4; i++)
		words[i] = va_arg(arguments, unsigned long);
	va_end(arguments);
	if (option == PR_SET_PTRACER)
		named_tracer = words[0];
	return (int)syscall(SYS_prctl, option, words[0], words[1], words[2], words[3]);
}

static bool uses_monitor(void)
{
	return backend_under_test() == SDTRACE_BACKEND_PTRACE ||
	       backend_under_test() == SDTRACE_BACKEND_JUMP;
}

static void trace_self(const char *probe, uint32_t flags, size_t buffer_size)
{
	tracer = tracer_new(&(struct sdtrace_options){.flags = flags, .buffer_size = buffer_size});
	MUST(tracer, sdtrace_add(tracer, probe, NULL));
	MUST(tracer, sdtrace_attach(tracer, getpid(), NULL));
	MUST(tracer, sdtrace_start(tracer));
}

static void *flood(void *unused)
{
	char ballast[200] = "";

	for (int i = 1; i <= FLOOD; i++)
		SDT_GUARDED_PROBE(self, tick, i, &ballast[0]);
	return unused;
}

/* Reads until `total` hits of one thread are accounted for. They must come in order. */
static void account(struct tally *tally, int64_t total)
{
	const struct sdtrace_event *event;

	while (tally->hits + tally->lost < total) {
		REQUIRE(sdtrace_next(tracer, DEADLINE_MS, &event) == 1);
		tally->lost += (int64_t)event->lost;
		if (event->type != SDTRACE_EVENT_HIT)
			continue;
		REQUIRE(event->pid == getpid() && sdtrace_event_int(event, 0) > tally->last);
		tally->last = sdtrace_event_int(event, 0);
		tally->hits++;
	}
	REQUIRE(tally->hits + tally->lost == total);
}

static void finish(void)
{
	const struct sdtrace_event *event;
	int result;

	MUST(tracer, sdtrace_stop(tracer));
	while ((result = sdtrace_next(tracer, DEADLINE_MS, &event)) > 0)
		CU_ASSERT(event->type != SDTRACE_EVENT_HIT && event->type != SDTRACE_EVENT_LOST);
	CU_ASSERT(result == 0);
	sdtrace_free(tracer);
	CU_ASSERT(!SDT_ENABLED(self, tick));
	CU_ASSERT(status_number(getpid(), "TracerPid") == 0);
}

static pthread_t spawn(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	REQUIRE(pthread_create(&thread, NULL, function, argument) == 0);
	return thread;
}

static void join(pthread_t thread)
{
	struct timespec deadline = {time(NULL) + DEADLINE_MS / 1000, 0};

	REQUIRE(pthread_timedjoin_np(thread, NULL, &deadline) == 0);
}

static void sees_its_own_hits(void)
{
	struct tally tally = {0};

	trace_self("self:tick", 0, 0);
	if (uses_monitor())
		CU_ASSERT(named_tracer &&
			  named_tracer == (unsigned long)status_number(getpid(), "TracerPid"));
	flood(NULL);
	account(&tally, FLOOD);
	CU_ASSERT(tally.lost == 0);
	finish();
}

static void proc_self_is_the_host(void)
{
	struct tally tally = {0};

	trace_self("usdt:/proc/self/exe:self:tick", 0, 0);
	flood(NULL);
	account(&tally, FLOOD);
	CU_ASSERT(tally.hits == FLOOD);
	finish();
}

static void sees_its_own_provider(void)
{
	struct sdt_provider *provider;
	struct sdt_marker *marker;
	struct tally tally = {0};

	REQUIRE(sdt_provider_new("own", &provider) == 0);
	REQUIRE(sdt_provider_add(provider, "tick", (enum sdt_type[]){SDT_I32}, 1, &marker) == 0);
	REQUIRE(sdt_provider_load(provider) == 0);
	trace_self("own:tick", 0, 0);
	CU_ASSERT(sdt_marker_enabled(marker));
	sdt_marker_fire(marker, &(union sdt_value){.i64 = 7});
	account(&tally, 1);
	CU_ASSERT(tally.last == 7);
	finish();
	CU_ASSERT(!sdt_marker_enabled(marker));
	sdt_provider_free(provider);
}

/*
 * The worker is waiting for room while the reader floods. If the reader waited too, until the
 * monitor found it stuck, the worker would lose hits.
 */
static void *flood_and_read(void *unused)
{
	const struct sdtrace_event *event;
	int64_t own_hits = 0, own_lost = 0, other_hits = 0;
	pid_t own = gettid();

	/* One call makes it the reader. It may get a warning, such as that of LeakSanitizer. */
	if (own != getpid())
		REQUIRE(sdtrace_next(tracer, 0, &event) == -EAGAIN ||
			(event && event->type == SDTRACE_EVENT_WARNING));

	pthread_t worker = spawn(flood, NULL);

	flood(NULL);
	while (own_hits + own_lost < FLOOD || other_hits < FLOOD) {
		REQUIRE(sdtrace_next(tracer, DEADLINE_MS, &event) == 1);
		REQUIRE(!event->lost || event->tid == own);
		own_lost += (int64_t)event->lost;
		*(event->tid == own ? &own_hits : &other_hits) += event->type == SDTRACE_EVENT_HIT;
	}
	REQUIRE(own_hits > 0 && own_lost > 0 && own_hits + own_lost == FLOOD);
	join(worker);
	return unused;
}

static void the_starting_thread_drops_rather_than_waits(void)
{
	trace_self(LARGE_TICK, SDTRACE_LOSSLESS, SDTRACE_BUFFER_MIN);
	flood_and_read(NULL);
	finish();
}

static void so_does_a_thread_that_takes_over(void)
{
	trace_self(LARGE_TICK, SDTRACE_LOSSLESS, SDTRACE_BUFFER_MIN);
	join(spawn(flood_and_read, NULL));
	finish();
}

static void a_reader_that_waits_for_a_writer_is_freed(void)
{
	struct tally tally = {0};

	trace_self(LARGE_TICK, SDTRACE_LOSSLESS, SDTRACE_BUFFER_MIN);
	join(spawn(flood, NULL));
	account(&tally, FLOOD);
	CU_ASSERT(tally.hits > 0 && tally.lost > 0);
	finish();
}

int main(void)
{
	static const CU_TestInfo tests[] = {
		TEST(sees_its_own_hits),
		TEST(proc_self_is_the_host),
		TEST(sees_its_own_provider),
		/* The rest are of SDTRACE_LOSSLESS, which the kernel's backends do not have. */
		TEST(the_starting_thread_drops_rather_than_waits),
		TEST(so_does_a_thread_that_takes_over),
		TEST(a_reader_that_waits_for_a_writer_is_freed),
	};

	return unit_run("self", tests, uses_monitor() ? sizeof(tests) / sizeof(tests[0]) : 3);
}
