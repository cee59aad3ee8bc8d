/* Tables behind the API, against the numbers that the puppet says it has fired. */
#include <fcntl.h>
#include <poll.h>

#include "stage.h"

#define ODD GUARDED "(odd=arg0 % 2, number=arg0)"

static struct sdtrace_table *table_with(struct sdtrace *tracer,
					struct sdtrace_table_options options, const char *text)
{
	struct sdtrace_table *table;

	options.size = sizeof(options);
	MUST(tracer, sdtrace_table_new(tracer, &options, &table));

	struct sdtrace_probe_options how = {.size = sizeof(how), .table = table};

	if (text)
		MUST(tracer, sdtrace_add_with(tracer, text, &how, NULL));
	return table;
}

/* As an event loop does it, with no timeout. */
static void read_until(struct sdtrace *tracer, struct sdtrace_table *table, uint64_t hits)
{
	const struct sdtrace_event *event;

	for (int turns = 0; sdtrace_table_totals(table)->hits < hits; turns++) {
		int result;

		REQUIRE(turns < DEADLINE_MS);
		REQUIRE(poll(&(struct pollfd){sdtrace_fd(tracer), POLLIN, 0}, 1, DEADLINE_MS) == 1);
		while ((result = sdtrace_next(tracer, 0, &event)) > 0)
			collect(event);
		REQUIRE(result == -EAGAIN);
	}
}

static uint64_t sum_of(hit_set numbers, int parity)
{
	uint64_t sum = 0;

	for (int i = parity; i < 64; i += 2)
		sum += numbers >> i & 1 ? (uint64_t)i : 0;
	return sum;
}

static void check_sums(const struct sdtrace_snapshot *snapshot, hit_set fired)
{
	const struct sdtrace_row *row;
	uint64_t count = 0;

	CU_ASSERT_EQUAL(sdtrace_snapshot_totals(snapshot)->row_count, 2);
	for (size_t i = 0; (row = sdtrace_snapshot_row(snapshot, i)); i++) {
		int parity = (int)sdtrace_hit_find(row->key, "odd")->value.i64;
		struct sdtrace_bucket bucket;
		uint64_t in_buckets = 0;

		CU_ASSERT_STRING_EQUAL(row->key->name, GUARDED);
		CU_ASSERT_EQUAL(row->key->field_count, 1);
		CU_ASSERT_EQUAL(sdtrace_row_figure(row, SDTRACE_FIGURE_SUM).low,
				sum_of(fired, parity));
		CU_ASSERT_EQUAL(sdtrace_row_percentile(row, 100).low,
				sdtrace_row_figure(row, SDTRACE_FIGURE_MAX).low);
		CU_ASSERT_EQUAL(sdtrace_row_percentile(row, 0).low,
				sdtrace_row_figure(row, SDTRACE_FIGURE_MIN).low);
		for (size_t j = 0; (bucket = sdtrace_row_bucket(row, j)).count; j++)
			in_buckets += bucket.count;
		CU_ASSERT_EQUAL(in_buckets, row->count);
		count += row->count;
	}
	CU_ASSERT_EQUAL(count, __builtin_popcountll(fired));
	CU_ASSERT_EQUAL(sdtrace_snapshot_totals(snapshot)->hits, count);
}

static void snapshots_cover_their_periods_and_add_up(void)
{
	struct sdtrace_table_options options = {.kind = SDTRACE_TABLE_HISTOGRAM, .value = "number"};
	struct sdtrace_snapshot *first, *second, *copy;
	struct sdtrace *tracer = tracer_new(NULL);
	struct puppet puppet = puppet_run();
	struct sdtrace_table *table = table_with(tracer, options, ODD);
	hit_set seen = 0;

	watch(tracer, GUARDED, &seen);
	MUST(tracer, sdtrace_attach(tracer, puppet.pid, NULL));
	MUST(tracer, sdtrace_start(tracer));

	hit_set early = puppet_fire(&puppet, 7);

	read_until(tracer, table, 7);
	MUST(tracer, sdtrace_table_read(table, SDTRACE_READ_RESET, &first));

	hit_set late = puppet_fire(&puppet, 20);

	MUST(tracer, sdtrace_stop(tracer));
	collect_rest(tracer);
	MUST(tracer, sdtrace_table_read(table, 0, &copy));
	MUST(tracer, sdtrace_table_read(table, SDTRACE_READ_RESET, &second));
	sdtrace_table_free(table);
	check_sums(first, early);
	check_sums(copy, late);
	CU_ASSERT_EQUAL(sdtrace_snapshot_add(first, first), -EINVAL);
	CU_ASSERT_EQUAL(sdtrace_snapshot_add(first, second), 0);
	check_sums(first, early | late);
	sdtrace_snapshot_sort(first, SDTRACE_FIGURE_SUM);
	CU_ASSERT(sdtrace_row_figure(sdtrace_snapshot_row(first, 0), SDTRACE_FIGURE_SUM).value >
		  sdtrace_row_figure(sdtrace_snapshot_row(first, 1), SDTRACE_FIGURE_SUM).value);
	CU_ASSERT_EQUAL(seen, early | late);
	CU_ASSERT_EQUAL(sdtrace_get_stats(tracer)->hits, 27);
	CU_ASSERT_EQUAL(sdtrace_get_stats(tracer)->aggregated, 27);
	sdtrace_snapshot_free(first);
	sdtrace_snapshot_free(second);
	sdtrace_free(tracer);
	sdtrace_snapshot_free(copy);
	puppet_finish(&puppet);
}

static void tables_come_and_go_while_the_tracer_runs(void)
{
	struct sdtrace *tracer = tracer_new(NULL);
	struct puppet puppet = puppet_run();
	hit_set seen = 0, fired = 0;

	watch(tracer, GUARDED, &seen);
	MUST(tracer, sdtrace_attach(tracer, puppet.pid, NULL));
	MUST(tracer, sdtrace_start(tracer));
	for (int round = 0; round < 3; round++) {
		struct sdtrace_table *table =
			table_with(tracer, (struct sdtrace_table_options){0}, NULL);
		struct sdtrace_probe_options how = {sizeof(how), SDTRACE_PROBE_STACKS, table, NULL,
						    NULL};
		struct sdtrace_snapshot *snapshot;

		MUST(tracer, sdtrace_add_with(tracer, GUARDED "()", &how, NULL));
		fired |= puppet_fire(&puppet, 5);
		read_until(tracer, table, 5);
		MUST(tracer, sdtrace_table_read(table, 0, &snapshot));

		const struct sdtrace_row *row = sdtrace_snapshot_row(snapshot, 0);

		CU_ASSERT_EQUAL(row->count, 5);
		CU_ASSERT(row->key->frame_count > 2);
		CU_ASSERT_PTR_NOT_NULL(
			sdtrace_frame_symbol(sdtrace_hit_frame(row->key, 0), 0)->name);
		sdtrace_snapshot_free(snapshot);

		/* These are still unread when their table goes, and must not become events. */
		fired |= puppet_fire(&puppet, 5);
		sdtrace_table_free(table);
	}
	MUST(tracer, sdtrace_stop(tracer));
	collect_rest(tracer);
	CU_ASSERT_EQUAL(seen, fired);
	sdtrace_free(tracer);
	puppet_finish(&puppet);
}

static uint64_t count_in(struct sdtrace *tracer, struct sdtrace_table *table,
			 enum sdtrace_figure order, enum sdtrace_figure figure)
{
	struct sdtrace_snapshot *snapshot;

	MUST(tracer, sdtrace_table_read(table, 0, &snapshot));
	sdtrace_snapshot_sort(snapshot, order);

	uint64_t count = sdtrace_row_figure(sdtrace_snapshot_row(snapshot, 0), figure).low;

	sdtrace_snapshot_free(snapshot);
	return count;
}

static void several_kinds_share_one_tracer(void)
{
	struct sdtrace *tracer = tracer_new(NULL);
	int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	struct sdtrace_spawn_options quiet = {.size = sizeof(quiet),
					      .stdio = (int[]){-1, null, -1}};
	const struct sdtrace_event *event;
	size_t spans = 0;

	MUST(tracer,
	     sdtrace_spawn(tracer, (char *[]){setting("LEAKY"), (char[]){"50"}, NULL}, &quiet));

	struct sdtrace_table *leaks = table_with(
		tracer,
		(struct sdtrace_table_options){.kind = SDTRACE_TABLE_LEAKS, .under = "leaky"},
		NULL);
	struct sdtrace_table *calls =
		table_with(tracer, (struct sdtrace_table_options){.kind = SDTRACE_TABLE_CALLS},
			   "uprobe:leaky()");
	struct sdtrace_table *slow =
		table_with(tracer,
			   (struct sdtrace_table_options){.kind = SDTRACE_TABLE_LATENCY,
							  .flags = SDTRACE_TABLE_EVENTS |
								   SDTRACE_TABLE_NO_ROWS},
			   "uprobe:leaky(round)");

	MUST(tracer, sdtrace_start(tracer));
	while (sdtrace_next(tracer, DEADLINE_MS, &event) > 0) {
		CU_ASSERT(event->type == SDTRACE_EVENT_SPAN || event->type == SDTRACE_EVENT_EXIT);
		if (event->type != SDTRACE_EVENT_SPAN)
			continue;
		CU_ASSERT(event->table == slow && event->span->step == SDTRACE_SPAN_ENDED);
		CU_ASSERT_EQUAL(sdtrace_hit_field(event->span->start, 0)->value.u64, spans++);
		CU_ASSERT_PTR_NOT_NULL(sdtrace_hit_find(event->span->end, "retval"));
	}
	CU_ASSERT_EQUAL(spans, 50);
	CU_ASSERT_EQUAL(sdtrace_table_check(leaks), 0);
	CU_ASSERT_EQUAL(count_in(tracer, leaks, SDTRACE_FIGURE_SUM, SDTRACE_FIGURE_SUM), 500);
	CU_ASSERT_EQUAL(count_in(tracer, calls, SDTRACE_FIGURE_SELF, SDTRACE_FIGURE_COUNT), 50);
	CU_ASSERT_EQUAL(count_in(tracer, calls, SDTRACE_FIGURE_SELF, SDTRACE_FIGURE_UNFINISHED), 0);
	sdtrace_free(tracer);
	close(null);
}

static void a_pause_makes_what_is_open_doubtful(void)
{
	struct sdtrace_table_options options = {.kind = SDTRACE_TABLE_OUTSTANDING};
	struct sdtrace *tracer = tracer_new(NULL);
	struct sdtrace_table *table = table_with(tracer, options, NULL);
	struct sdtrace_probe_options how = {
		.size = sizeof(how), .table = table, .end = GUARDED " if arg0 < 0"};
	struct puppet puppet = puppet_run();
	struct sdtrace_probe *start;

	MUST(tracer, sdtrace_add_with(tracer, GUARDED, &how, &start));
	CU_ASSERT_STRING_EQUAL(sdtrace_probe_text(sdtrace_probe_end(start)), how.end);
	MUST(tracer, sdtrace_attach(tracer, puppet.pid, NULL));
	MUST(tracer, sdtrace_start(tracer));
	puppet_fire(&puppet, 4);
	read_until(tracer, table, 4);
	CU_ASSERT_EQUAL(count_in(tracer, table, SDTRACE_FIGURE_COUNT, SDTRACE_FIGURE_COUNT), 4);
	CU_ASSERT_EQUAL(count_in(tracer, table, SDTRACE_FIGURE_COUNT, SDTRACE_FIGURE_DOUBTFUL), 0);
	MUST(tracer, sdtrace_pause(tracer));
	CU_ASSERT(sdtrace_table_totals(table)->is_partial);
	CU_ASSERT_EQUAL(count_in(tracer, table, SDTRACE_FIGURE_COUNT, SDTRACE_FIGURE_DOUBTFUL), 4);
	sdtrace_free(tracer);
	puppet_finish(&puppet);
}

static void mistakes_are_errors_that_name_their_cause(void)
{
	static const struct {
		struct sdtrace_table_options options;
		const char *cause;
	} cases[] = {
		{{.kind = 99}, "not known"},
		{{.kind = SDTRACE_TABLE_HISTOGRAM}, "needs the name of a field"},
		{{.slower = 1}, "slower does not apply to SDTRACE_TABLE_COUNT"},
		{{.flags = SDTRACE_TABLE_NO_ROWS}, "needs SDTRACE_TABLE_EVENTS"},
		{{.under = "two words"}, "not the name of a function"},
	};
	struct sdtrace *tracer = tracer_new(NULL), *other = tracer_new(NULL);
	struct sdtrace_table *table;
	struct sdtrace_probe *probe;

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		struct sdtrace_table_options options = cases[i].options;

		options.size = sizeof(options);
		CU_ASSERT_EQUAL(sdtrace_table_new(tracer, &options, &table), -EINVAL);
		CU_ASSERT_PTR_NULL(table);
		CU_ASSERT_PTR_NOT_NULL(strstr(sdtrace_error(tracer), cases[i].cause));
	}
	table = table_with(tracer, (struct sdtrace_table_options){.kind = SDTRACE_TABLE_LATENCY},
			   NULL);

	struct sdtrace_probe_options how = {.size = sizeof(how), .table = table, .end = "a:b("};

	CU_ASSERT_EQUAL(sdtrace_add_with(other, "a:a", &how, &probe), -EINVAL);
	CU_ASSERT_EQUAL(sdtrace_add_with(tracer, "a:a(", &how, &probe), -EINVAL);
	CU_ASSERT_PTR_NULL(probe);
	CU_ASSERT_EQUAL(sdtrace_add_with(tracer, "a:a", &how, &probe), -EINVAL);
	CU_ASSERT_STRING_EQUAL(sdtrace_probe_text(probe), "a:a");
	how.end = NULL;
	CU_ASSERT_EQUAL(sdtrace_add_with(tracer, "line:a.c:1", &how, &probe), -EINVAL);
	CU_ASSERT_EQUAL(sdtrace_table_new(NULL, NULL, &table), -EINVAL);
	CU_ASSERT_EQUAL(sdtrace_table_read(NULL, 0, NULL), -EINVAL);
	CU_ASSERT_EQUAL(sdtrace_table_check(NULL), -EINVAL);
	CU_ASSERT_PTR_NULL(sdtrace_snapshot_row(NULL, 0));
	CU_ASSERT_EQUAL(sdtrace_row_figure(NULL, SDTRACE_FIGURE_SUM).low, 0);
	sdtrace_table_free(NULL);
	sdtrace_free(other);
	sdtrace_free(tracer);
}

UNIT_MAIN("tables", TEST(snapshots_cover_their_periods_and_add_up),
	  TEST(tables_come_and_go_while_the_tracer_runs), TEST(several_kinds_share_one_tracer),
	  TEST(a_pause_makes_what_is_open_doubtful),
	  TEST(mistakes_are_errors_that_name_their_cause))
