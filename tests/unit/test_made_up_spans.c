/*
 * Seeded runs of an imaginary program, fed to a profile and to a timeline at once. Its threads
 * call, return, throw, yield and fire markers that overlap. The program keeps its own books, tick
 * by tick.
 */
#include "api/tracer.h"
#include "unit.h"

#define RUNS 300
#define STEPS 300
#define THREADS 3
#define FUNCTIONS 4
#define DEPTH 12
#define JOBS 4
#define PID 100

/* ---- Allocations that fail ---- */

static long allocations_left = -1; /* until one fails; negative for none */

static bool fails(void)
{
	return allocations_left >= 0 && allocations_left-- == 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's names */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_reallocarray(void *memory, size_t count, size_t size);

void *__wrap_malloc(size_t size)
{
	return fails() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
	return fails() ? NULL : __real_calloc(count, size);
}

void *__wrap_reallocarray(void *memory, size_t count, size_t size)
{
	return fails() ? NULL : __real_reallocarray(memory, count, size);
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

/* ---- The program ---- */

struct made_call {
	int function;
	uint64_t key, id;
};

struct stack_of_calls {
	struct made_call calls[DEPTH];
	size_t depth;
};

struct books {
	uint64_t calls[FUNCTIONS], self[FUNCTIONS], total[FUNCTIONS];
};

/* The probes of one table: on entries, on returns, and on the two markers. */
enum {
	ENTRIES,
	RETURNS,
	MARKERS,
	PROBES
};

struct run {
	uint64_t seed, time, next_id;
	struct sdtrace *tracer;
	struct sdtrace_table *profile, *timeline;
	struct sdtrace_probe *probes[2][PROBES];
	struct session_site entries[FUNCTIONS], returns[FUNCTIONS], start, done;
	struct stack_of_calls threads[THREADS], suspended;
	uint64_t last_hit[THREADS];
	struct books books;

	/* What the timeline has shown. */
	uint64_t shown[THREADS][STEPS];
	size_t shown_depth[THREADS];
	long unclosed;
	bool is_sound;
};

static uint64_t pick(struct run *run, uint64_t count)
{
	run->seed = hash_mix(run->seed, HASH_MULTIPLIER);
	return (run->seed >> 16) % count;
}

/* A span closes as the innermost of its thread. Those that it passes must be markers' spans. */
static void look_at_step(struct run *run, const struct sdtrace_event *event)
{
	const struct sdtrace_span *span = event->span;
	size_t thread = (size_t)(event->tid - PID), *depth = &run->shown_depth[thread];
	uint64_t *shown = run->shown[thread];

	if (span->step == SDTRACE_SPAN_POINT)
		return;
	run->unclosed += span->step == SDTRACE_SPAN_OPENED ? 1 : -1;
	if (span->start->site->kind != SDTRACE_KIND_ENTRY)
		return;
	if (span->step == SDTRACE_SPAN_OPENED)
		shown[(*depth)++] = span->id;
	else
		run->is_sound &= *depth && shown[--*depth] == span->id;
}

static void deliver(struct run *run)
{
	const struct sdtrace_event *event;

	while ((event = tables_next(&run->tracer->tables)))
		if (event->type == SDTRACE_EVENT_SPAN)
			look_at_step(run, event);
}

static void tell(struct run *run, struct sdtrace_event event)
{
	event.pid = PID;
	event.time = run->time;
	tables_take(&run->tracer->tables, &event);
	deliver(run);
}

static void fire(struct run *run, int thread, int probe, const struct session_site *site,
		 struct made_call call)
{
	struct lent_event *lent = &run->tracer->merge.event;

	for (size_t table = probe == MARKERS; table < 2; table++) {
		lent->public = (struct sdtrace_event){.type = SDTRACE_EVENT_HIT,
						      .pid = PID,
						      .tid = PID + thread,
						      .time = run->time,
						      .probe = run->probes[table][probe],
						      .site = &site->public,
						      .field_count = probe == MARKERS,
						      .call_key = call.key,
						      .call_id = call.id};
		lent->fields[0] = (struct sdtrace_field){
			.name = "id", .type = SDTRACE_TYPE_UNSIGNED, .value.u64 = call.key};
		tables_take(&run->tracer->tables, &lent->public);
		deliver(run);
	}
}

/* Time goes to the calls that are open when the thread next has a hit of the profile. */
static void book_time(struct run *run, int thread)
{
	const struct stack_of_calls *stack = &run->threads[thread];
	uint64_t passed = run->time - run->last_hit[thread];
	bool is_open[FUNCTIONS] = {0};

	for (size_t i = 0; i < stack->depth; i++)
		is_open[stack->calls[i].function] = true;
	for (int function = 0; function < FUNCTIONS; function++)
		run->books.total[function] += is_open[function] ? passed : 0;
	if (stack->depth)
		run->books.self[stack->calls[stack->depth - 1].function] += passed;
	run->last_hit[thread] = run->time;
}

static void call_function(struct run *run, int thread)
{
	struct stack_of_calls *stack = &run->threads[thread];
	uint64_t id = ++run->next_id;
	struct made_call call = {(int)pick(run, FUNCTIONS), id, id};

	book_time(run, thread);
	stack->calls[stack->depth++] = call;
	run->books.calls[call.function]++;
	fire(run, thread, ENTRIES, &run->entries[call.function], call);
}

/* After a tail call, the outer call's return may come first. */
static void return_from(struct run *run, int thread, size_t below_top)
{
	struct stack_of_calls *stack = &run->threads[thread];
	struct made_call *place = &stack->calls[stack->depth - 1 - below_top], call = *place;

	book_time(run, thread);
	memmove(place, place + 1, below_top * sizeof(call));
	stack->depth--;
	fire(run, thread, RETURNS, &run->returns[call.function], call);
}

static void change(struct run *run, int thread, enum sdtrace_event_type type, struct made_call call)
{
	tell(run, (struct sdtrace_event){.type = type, .tid = PID + thread, .call_id = call.id});
}

/* As with a real one, a coroutine's moves come to light just before a hit. */
static void switch_coroutine(struct run *run, int thread)
{
	struct stack_of_calls *stack = &run->threads[thread], *aside = &run->suspended;

	if (!aside->depth) {
		while (stack->depth && aside->depth < 2) {
			aside->calls[aside->depth++] = stack->calls[--stack->depth];
			change(run, thread, SDTRACE_EVENT_SUSPEND, stack->calls[stack->depth]);
		}
	} else {
		if (!stack->depth)
			run->last_hit[thread] = run->time;
		while (aside->depth) {
			stack->calls[stack->depth] = aside->calls[--aside->depth];
			change(run, thread, SDTRACE_EVENT_RESUME, stack->calls[stack->depth++]);
		}
	}
	call_function(run, thread);
}

static void step(struct run *run, bool may_lose)
{
	int thread = (int)pick(run, THREADS);
	struct stack_of_calls *stack = &run->threads[thread];
	uint64_t choice = pick(run, 20);

	run->time += 1 + pick(run, 1000);
	if (choice < 4) {
		fire(run, thread, MARKERS, choice % 2 ? &run->start : &run->done,
		     (struct made_call){.key = pick(run, JOBS)});
	} else if (choice == 4 && stack->depth) {
		change(run, thread, SDTRACE_EVENT_ABANDON, stack->calls[--stack->depth]);
	} else if (choice == 5 && stack->depth + 3 < DEPTH) {
		switch_coroutine(run, thread);
	} else if (choice == 6 && stack->depth > 1) {
		return_from(run, thread, 1);
		return_from(run, thread, 0);
	} else if (choice == 7 && may_lose) {
		tell(run, (struct sdtrace_event){.type = SDTRACE_EVENT_LOST,
						 .tid = pick(run, 2) ? PID + thread : 0,
						 .lost = 1});
	} else if (stack->depth == DEPTH || (choice < 13 && stack->depth)) {
		return_from(run, thread, 0);
	} else {
		call_function(run, thread);
	}
}

/* ---- Runs ---- */

static struct session_site site_of(const char *name, enum sdtrace_kind kind, uint64_t function)
{
	return (struct session_site){
		.public = {.name = name, .kind = kind, .mechanism = SDTRACE_SITE_JUMP},
		.flow.function = function};
}

static void add_table(struct run *run, size_t which, struct sdtrace_table_options options,
		      struct sdtrace_table **table)
{
	struct sdtrace_probe_options how = {.size = sizeof(how)};
	struct sdtrace_probe **probes = run->probes[which];

	options.size = sizeof(options);
	CU_ASSERT_EQUAL_FATAL(sdtrace_table_new(run->tracer, &options, table), 0);
	how.table = *table;
	CU_ASSERT_EQUAL_FATAL(sdtrace_add_with(run->tracer, "uprobe:f*()", &how, &probes[ENTRIES]),
			      0);
	CU_ASSERT_EQUAL_FATAL(
		sdtrace_add_with(run->tracer, "a:job_*(id=arg0)", &how, &probes[MARKERS]), 0);
	CU_ASSERT_FATAL(vec_push(&probes[MARKERS]->sites, &run->start));
	CU_ASSERT_FATAL(vec_push(&probes[MARKERS]->sites, &run->done));
	probes[RETURNS] = sdtrace_probe_end(probes[ENTRIES]);
}

static void begin(struct run *run, uint64_t number)
{
	static const char *const names[FUNCTIONS] = {"uprobe:f0", "uprobe:f1", "uprobe:f2",
						     "uprobe:f3"};

	*run = (struct run){.seed = hash_mix(1, number), .time = 1, .is_sound = true};
	for (size_t i = 0; i < FUNCTIONS; i++) {
		run->entries[i] = site_of(names[i], SDTRACE_KIND_ENTRY, 16 * (i + 1));
		run->returns[i] = site_of(names[i], SDTRACE_KIND_RETURN, 16 * (i + 1));
	}
	run->start = site_of("a:job_start", SDTRACE_KIND_MARKER, 0);
	run->done = site_of("a:job_done", SDTRACE_KIND_MARKER, 0);
	CU_ASSERT_EQUAL_FATAL(sdtrace_new(NULL, &run->tracer), 0);
	add_table(run, 0, (struct sdtrace_table_options){.kind = SDTRACE_TABLE_CALLS},
		  &run->profile);
	add_table(run, 1,
		  (struct sdtrace_table_options){.kind = SDTRACE_TABLE_TIMELINE,
						 .slower = pick(run, 2) * pick(run, 20000),
						 .sample = pick(run, 3),
						 .depth = (uint32_t)(pick(run, 2) * pick(run, 6))},
		  &run->timeline);
}

static void play(struct run *run, size_t steps, bool may_lose)
{
	for (size_t i = 0; i < steps; i++)
		step(run, may_lose);
	run->time += 500;
	for (int thread = 0; thread < THREADS; thread++)
		book_time(run, thread);
	tell(run, (struct sdtrace_event){.type = SDTRACE_EVENT_EXIT});
}

/* False if the table has run out of memory. */
static bool read_books(struct run *run, struct books *out)
{
	struct sdtrace_snapshot *snapshot;
	const struct sdtrace_row *row;

	*out = (struct books){0};
	if (sdtrace_table_read(run->profile, 0, &snapshot) < 0)
		return false;
	for (size_t i = 0; (row = sdtrace_snapshot_row(snapshot, i)); i++) {
		int function = row->key->name[strlen("uprobe:f")] - '0';

		out->calls[function] += row->count;
		out->self[function] += sdtrace_row_figure(row, SDTRACE_FIGURE_SELF).low;
		out->total[function] += sdtrace_row_figure(row, SDTRACE_FIGURE_SUM).low;
	}
	sdtrace_snapshot_free(snapshot);
	return true;
}

static void a_profile_has_the_programs_own_figures(void)
{
	static struct run run;
	struct books found;

	for (uint64_t number = 0; number < RUNS; number++) {
		begin(&run, number);
		play(&run, STEPS, false);
		CU_ASSERT_FATAL(read_books(&run, &found));
		CU_ASSERT_FATAL(!memcmp(&found, &run.books, sizeof(found)));
		CU_ASSERT_FATAL(run.is_sound && run.unclosed == 0);
		sdtrace_free(run.tracer);
	}
}

static void whatever_a_timeline_opens_it_closes_though_hits_are_lost(void)
{
	static struct run run;

	for (uint64_t number = 0; number < RUNS; number++) {
		begin(&run, RUNS + number);
		play(&run, STEPS, true);
		CU_ASSERT_FATAL(run.is_sound && run.unclosed == 0);
		sdtrace_free(run.tracer);
	}
}

static void a_table_without_memory_says_so_or_is_right(void)
{
	static struct run run;
	long failures = 0;

	for (long nth = 0; allocations_left < 0; nth++) {
		struct books found;

		begin(&run, 7);
		allocations_left = nth;
		play(&run, STEPS / 4, false);

		bool is_read = read_books(&run, &found);

		failures += !is_read;
		CU_ASSERT_FATAL(!is_read || !memcmp(&found, &run.books, sizeof(found)));
		CU_ASSERT_FATAL(run.tracer->tables.out_of_memory ||
				(run.is_sound && !run.unclosed));

		long left = allocations_left;

		allocations_left = -1;
		sdtrace_free(run.tracer);
		allocations_left = left;
	}
	allocations_left = -1;
	CU_ASSERT(failures > 20);
}

UNIT_MAIN("made-up spans", TEST(a_profile_has_the_programs_own_figures),
	  TEST(whatever_a_timeline_opens_it_closes_though_hits_are_lost),
	  TEST(a_table_without_memory_says_so_or_is_right))
