/* A host keeps a stack of calls by the rules for SDTRACE_NESTING, and it is the target's stack. */
#include <fcntl.h>

#include "stage.h"

#define MOST_CALLS 64

enum call_state {
	CALL_OPEN,
	CALL_SUSPENDED,
	CALL_RETURNED,
	CALL_ABANDONED,
};

struct call {
	uint64_t id;
	char function[16];
	const char *caller; /* the innermost open call at its entry, or "" */
	int64_t argument, result;
	unsigned int resumptions;
	enum call_state state;
};

static struct call calls[MOST_CALLS], *stack[MOST_CALLS];
static size_t call_count, depth, change_count;

static struct call *call_with(uint64_t id)
{
	for (size_t i = 0; i < call_count; i++)
		if (calls[i].id == id)
			return &calls[i];
	return NULL;
}

static const char *name_of(const struct sdtrace_event *event)
{
	return strchr(event->site->name, ':') + 1;
}

static void pop(struct call *call, enum call_state state)
{
	REQUIRE(depth && stack[--depth] == call);
	call->state = state;
}

static void take(const struct sdtrace_event *event)
{
	struct call *call = call_with(event->call_id);

	REQUIRE(event->type != SDTRACE_EVENT_LOST && !event->goroutine);
	change_count += event->type == SDTRACE_EVENT_ABANDON ||
			event->type == SDTRACE_EVENT_SUSPEND || event->type == SDTRACE_EVENT_RESUME;
	if (!event->call_id)
		return;
	if (event->type == SDTRACE_EVENT_HIT && event->site->kind == SDTRACE_KIND_ENTRY) {
		REQUIRE(!call && call_count < MOST_CALLS);
		calls[call_count] =
			(struct call){.id = event->call_id,

				      .caller = depth ? stack[depth - 1]->function : "",
				      .argument = sdtrace_event_field(event, 0)->value.i64};
		snprintf(calls[call_count].function, sizeof(call->function), "%s", name_of(event));
		stack[depth++] = &calls[call_count++];
		return;
	}
	REQUIRE(call);
	if (event->type == SDTRACE_EVENT_HIT) {
		CU_ASSERT_STRING_EQUAL(name_of(event), call->function);
		call->result = sdtrace_event_field(event, 0)->value.i64;
		pop(call, CALL_RETURNED);
	} else if (event->type == SDTRACE_EVENT_RESUME) {
		REQUIRE(call->state == CALL_SUSPENDED);
		call->state = CALL_OPEN;
		call->resumptions++;
		stack[depth++] = call;
	} else {
		pop(call, event->type == SDTRACE_EVENT_SUSPEND ? CALL_SUSPENDED : CALL_ABANDONED);
	}
}

static void add(struct sdtrace *tracer, const char *kind, const char *function, const char *fields)
{
	char text[128];

	snprintf(text, sizeof(text), "%s:%s%s", kind, function, fields);
	MUST(tracer, sdtrace_add(tracer, text, NULL));
}

/* Returns the number of hits. */
static size_t follow(unsigned int flags, char *const *argv, const char *const *functions,
		     const char *result)
{
	struct sdtrace *tracer = tracer_new(&(struct sdtrace_options){.flags = flags});
	int stdio[] = {-1, open("/dev/null", O_WRONLY | O_CLOEXEC), -1}, status;
	struct sdtrace_spawn_options options = {.size = sizeof(options), .stdio = stdio};
	const struct sdtrace_event *event;
	size_t hits = 0;

	call_count = depth = change_count = 0;
	for (; *functions; functions++) {
		add(tracer, "uprobe", *functions, "(i64(arg0))");
		add(tracer, "uretprobe", *functions, result);
	}
	MUST(tracer, sdtrace_spawn(tracer, argv, &options));
	close(stdio[1]);
	MUST(tracer, sdtrace_start(tracer));
	while ((status = sdtrace_next(tracer, DEADLINE_MS, &event)) > 0) {
		hits += event->type == SDTRACE_EVENT_HIT;
		take(event);
	}
	CU_ASSERT(status == 0 && depth == 0);
	sdtrace_free(tracer);
	return hits;
}

static size_t follow_coroutines(unsigned int flags)
{
	return follow(flags, (char *[]){setting("COROUTINES"), NULL},
		      (const char *[]){"run", "job", "yield", "step", NULL}, "(i64(retval))");
}

static void coroutines_are_suspended_and_resumed(void)
{
	static const struct {
		const char *function, *caller;
		int64_t added; /* to the argument, for the result */
		unsigned int resumptions, count;
	} kinds[] = {{"run", "", 0, 0, 9},
		     {"job", "run", 100, 2, 3},
		     {"yield", "job", 10, 1, 6},
		     {"step", "job", 1, 0, 3}};

	CU_ASSERT_EQUAL(follow_coroutines(SDTRACE_NESTING), 42);
	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++) {
		unsigned int count = 0;

		for (const struct call *call = calls; call < calls + call_count; call++) {
			if (strcmp(call->function, kinds[i].function) != 0)
				continue;
			count++;
			CU_ASSERT_STRING_EQUAL(call->caller, kinds[i].caller);
			CU_ASSERT_EQUAL(call->state, CALL_RETURNED);
			CU_ASSERT_EQUAL(call->result, call->argument + kinds[i].added);
			CU_ASSERT_EQUAL(call->resumptions, kinds[i].resumptions);
		}
		CU_ASSERT_EQUAL(count, kinds[i].count);
	}
}

static void without_the_flag_there_are_only_hits(void)
{
	CU_ASSERT_EQUAL(follow_coroutines(0), 42);
	CU_ASSERT(call_count == 0 && change_count == 0);
}

/* Each odd call leaves by a tail call and then a longjmp. The kernel ends it at the tail call. */
static void a_longjmp_abandons_a_call(void)
{
	follow(SDTRACE_NESTING, (char *[]){setting("TAILS"), (char[]){"retries"}, NULL},
	       (const char *[]){"traced_either", NULL}, "(i64(retval))");
	CU_ASSERT_EQUAL(call_count, 6);
	for (const struct call *call = calls; call < calls + call_count; call++) {
		bool is_odd = call->argument % 2;

		CU_ASSERT_STRING_EQUAL(call->caller, "");
		CU_ASSERT_EQUAL(call->state,
				is_odd && !kernel_is_under_test() ? CALL_ABANDONED : CALL_RETURNED);
		CU_ASSERT(is_odd || call->result == call->argument + 1);
	}
}

static void a_return_that_a_filter_rejects_abandons_its_call(void)
{
	follow(SDTRACE_NESTING, (char *[]){setting("COROUTINES"), NULL},
	       (const char *[]){"step", NULL}, "(i64(retval)) if retval != 2");
	CU_ASSERT_EQUAL(call_count, 3);
	for (const struct call *call = calls; call < calls + call_count; call++)
		CU_ASSERT_EQUAL(call->state, call->argument == 1 ? CALL_ABANDONED : CALL_RETURNED);
}

/* Each traced_pass_on() ends in traced_last(), by tail calls that the kernel cannot follow. */
static void calls_that_end_in_one_rejected_return_are_all_abandoned(void)
{
	if (kernel_is_under_test())
		return;
	follow(SDTRACE_NESTING, (char *[]){setting("TAILS"), (char[]){"chain"}, NULL},
	       (const char *[]){"traced_*", NULL}, "(i64(retval)) if retval < 0");
	CU_ASSERT_EQUAL(call_count, 6);
	for (const struct call *call = calls; call < calls + call_count; call++)
		CU_ASSERT_EQUAL(call->state, CALL_ABANDONED);
}

UNIT_MAIN("nesting", TEST(coroutines_are_suspended_and_resumed),
	  TEST(without_the_flag_there_are_only_hits), TEST(a_longjmp_abandons_a_call),
	  TEST(a_return_that_a_filter_rejects_abandons_its_call),
	  TEST(calls_that_end_in_one_rejected_return_are_all_abandoned))
