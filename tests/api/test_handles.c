/* Options, events and errors as the header describes them, and calls in the wrong order. */
#include <signal.h>
#include <sys/wait.h>
#include <time.h>

#include "stage.h"

#define NO_OPTIONS ((struct sdtrace_spawn_options){0})

static int try_options(struct sdtrace_options options)
{
	struct sdtrace *tracer = (struct sdtrace *)&options;

	options.size = sizeof(options);

	int result = sdtrace_new(&options, &tracer);

	REQUIRE((result == 0) == (tracer != NULL));
	sdtrace_free(tracer);
	return result;
}

static void options_are_checked(void)
{
	typedef struct sdtrace_options options;

	CU_ASSERT(try_options((options){0}) == 0);
	CU_ASSERT(try_options((options){.buffer_size = SDTRACE_BUFFER_MIN + 1}) == 0);
	CU_ASSERT(try_options((options){.buffer_size = SDTRACE_BUFFER_MIN - 1}) == -EINVAL);
	CU_ASSERT(try_options((options){.buffer_size = SDTRACE_BUFFER_MAX + 1}) == -EINVAL);
	CU_ASSERT(try_options((options){.string_size = SDTRACE_STRING_MAX + 1}) == -EINVAL);
	CU_ASSERT(try_options((options){.backend = 99}) == -EINVAL);
	CU_ASSERT(try_options((options){.flags = 1U << 31}) == -EINVAL);
}

static void options_may_be_older_or_newer(void)
{
	struct {
		struct sdtrace_options known;
		uint64_t unknown;
	} options = {.known.size = sizeof(options)};
	struct sdtrace *tracer;

	CU_ASSERT(sdtrace_new(&options.known, &tracer) == 0);
	sdtrace_free(tracer);
	options.unknown = 1;
	CU_ASSERT(sdtrace_new(&options.known, &tracer) == -EINVAL);

	options.known.size = offsetof(struct sdtrace_options, buffer_size);
	options.known.buffer_size = 1;
	CU_ASSERT(sdtrace_new(&options.known, &tracer) == 0);
	sdtrace_free(tracer);
}

static void an_outline_gives_the_parts_of_probe_text(void)
{
	static const struct {
		const char *text;
		struct sdtrace_outline parts;
	} cases[] = {
		{" a:b", {SDTRACE_KIND_MARKER, "a:b", "a:b", "", false, true}},
		{"usdt:x:a:b(if1=arg0)",
		 {SDTRACE_KIND_MARKER, "usdt:x:a:b", "x:a:b", "(if1=arg0)", false, true}},
		{"uprobe:main.(*T).M(x)if x",
		 {SDTRACE_KIND_ENTRY, "uprobe:main.(*T).M", "main.(*T).M", "(x)if x", true, true}},
		{"uprobe:T::operator+*",
		 {SDTRACE_KIND_ENTRY, "uprobe:T::operator+*", "T::operator+*", "", false, true}},
		{"uretprobe:\"a if b\"",
		 {SDTRACE_KIND_RETURN, "uretprobe:\"a if b\"", "\"a if b\"", "", false, true}},
		{"uprobe:f+4 if arg0",
		 {SDTRACE_KIND_INSTRUCTION, "uprobe:f+4", "f+4", " if arg0", true, true}},
		{"uprobe:x:0x10",
		 {SDTRACE_KIND_INSTRUCTION, "uprobe:x:0x10", "x:0x10", "", false, true}},
		{"line:a.c:7()", {SDTRACE_KIND_LINE, "line:a.c:7", "a.c:7", "()", false, true}},
		{"uprobe:f(#", {SDTRACE_KIND_ENTRY, "uprobe:f", "f", "(#", false, false}},
		{" uretprobe:\"f", {SDTRACE_KIND_RETURN, "", "", "", false, false}},
		{"", {SDTRACE_KIND_MARKER, "", "", "", false, false}},
	};
	struct sdtrace_outline *outline;

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		const struct sdtrace_outline *wanted = &cases[i].parts;

		REQUIRE(sdtrace_outline_new(cases[i].text, &outline) == 0);
		CU_ASSERT(outline->kind == wanted->kind);
		CU_ASSERT_STRING_EQUAL(outline->name, wanted->name);
		CU_ASSERT_STRING_EQUAL(outline->place, wanted->place);
		CU_ASSERT_STRING_EQUAL(outline->rest, wanted->rest);
		CU_ASSERT(outline->has_filter == wanted->has_filter);
		CU_ASSERT(outline->is_valid == wanted->is_valid);
		sdtrace_outline_free(outline);
	}
	CU_ASSERT(sdtrace_outline_new(NULL, &outline) == -EINVAL && !outline);
	CU_ASSERT(sdtrace_outline_new("a:b", NULL) == -EINVAL);
	sdtrace_outline_free(NULL);
}

static void only_wrong_probe_text_has_a_column(void)
{
	struct sdtrace *tracer = tracer_new(&(struct sdtrace_options){0});
	char text[4096];

	CU_ASSERT(sdtrace_error_column(NULL) == 0 && sdtrace_error_column(tracer) == 0);
	CU_ASSERT(sdtrace_add(tracer, "größe:b(#)", NULL) == -EINVAL);
	CU_ASSERT(sdtrace_error_column(tracer) == 9);
	CU_ASSERT(sdtrace_add(tracer, "uprobe:/no/such:f", NULL) == -ENOENT);
	CU_ASSERT(sdtrace_error_column(tracer) == 0);

	/* Only the file shows that this one is wrong. */
	snprintf(text, sizeof(text), "usdt:%s:test:guarded(arg99)", getenv("PUPPET"));
	CU_ASSERT(sdtrace_add(tracer, text, NULL) == -EINVAL);
	CU_ASSERT(sdtrace_error_column(tracer) == strlen(text) - strlen("arg99"));
	sdtrace_free(tracer);
}

static void a_missing_monitor_is_named(void)
{
	struct sdtrace *tracer = tracer_new(&(struct sdtrace_options){.monitor_path = "/no/such"});
	struct puppet puppet = puppet_run();

	CU_ASSERT(sdtrace_attach(tracer, puppet.pid, NULL) < 0 || sdtrace_start(tracer) < 0);
	CU_ASSERT(strstr(sdtrace_error(tracer), "/no/such") != NULL);
	sdtrace_free(tracer);
	puppet_finish(&puppet);
}

static void a_command_is_held_and_killed_if_never_started(void)
{
	struct sdtrace *tracer = tracer_new(NULL);
	struct puppet puppet = puppet_spawn(tracer, NO_OPTIONS);

	CU_ASSERT(status_number(puppet.pid, "PPid") == getpid());
	CU_ASSERT(getpgid(puppet.pid) == getpgrp());
	sdtrace_free(tracer);
	CU_ASSERT(kill(puppet.pid, 0) == -1 && errno == ESRCH);
	/* This fails if it ever ran far enough to say "ready". */
	puppet_dismiss(&puppet);
}

static void a_command_runs_on_after_free(void)
{
	struct sdtrace *tracer = tracer_new(NULL);
	struct puppet puppet = puppet_spawn(tracer, NO_OPTIONS);

	MUST(tracer, sdtrace_add(tracer, GUARDED, NULL));
	MUST(tracer, sdtrace_start(tracer));
	CU_ASSERT(puppet_greet(&puppet) == puppet.pid);
	CU_ASSERT(puppet_ask(&puppet, "semaphore") == 1);
	sdtrace_free(tracer);
	puppet_finish(&puppet);
}

static void a_command_gets_its_directory_and_environment(void)
{
	char variable[] = "ONLY=this", path[64], text[64] = "";
	char *environment[] = {variable, NULL};
	struct sdtrace *tracer = tracer_new(NULL);
	struct puppet puppet = puppet_spawn(
		tracer, (struct sdtrace_spawn_options){.envp = environment, .directory = "/usr"});

	MUST(tracer, sdtrace_start(tracer));
	puppet_greet(&puppet);
	snprintf(path, sizeof(path), "/proc/%d/cwd", puppet.pid);
	CU_ASSERT(readlink(path, text, sizeof(text) - 1) > 0 && strcmp(text, "/usr") == 0);

	snprintf(path, sizeof(path), "/proc/%d/environ", puppet.pid);

	FILE *file = fopen(path, "re");

	REQUIRE(file);
	CU_ASSERT(fread(text, 1, sizeof(text), file) == sizeof(variable));
	CU_ASSERT_STRING_EQUAL(text, variable);
	fclose(file);
	sdtrace_free(tracer);
	puppet_finish(&puppet);
}

static void a_command_inherits_blocked_signals_unless_told_not_to(void)
{
	sigset_t blocked, before;

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGHUP); /* the lowest bit, which reads the same in decimal */
	sigprocmask(SIG_SETMASK, &blocked, &before);
	for (uint32_t flags = 0; flags <= SDTRACE_SPAWN_UNBLOCK_SIGNALS; flags++) {
		struct sdtrace *tracer = tracer_new(NULL);
		struct puppet puppet =
			puppet_spawn(tracer, (struct sdtrace_spawn_options){.flags = flags});

		MUST(tracer, sdtrace_start(tracer));
		puppet_greet(&puppet);
		sdtrace_free(tracer);
		CU_ASSERT(status_number(puppet.pid, "SigBlk") == !flags);
		puppet_finish(&puppet);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
}

static void a_listing_may_be_null(void)
{
	CU_ASSERT(sdtrace_file_new(NULL) == -EINVAL);
	CU_ASSERT(sdtrace_file_select(NULL, SDTRACE_LIST_MARKERS) == -EINVAL);
	CU_ASSERT(sdtrace_file_open(NULL, "/proc/self/exe", NULL) == -EINVAL);
	CU_ASSERT(sdtrace_file_open_process(NULL, getpid(), NULL) == -EINVAL);
	CU_ASSERT(!sdtrace_file_marker(NULL, 0) && !sdtrace_file_argument(NULL, 0, 0));
	CU_ASSERT(!sdtrace_file_variable(NULL, 0, 0));
	CU_ASSERT(!sdtrace_file_function(NULL, 0) && !sdtrace_file_signature(NULL, 0));
	CU_ASSERT(!sdtrace_file_warning(NULL, 0) && !sdtrace_file_locate(NULL, 0, true));
	CU_ASSERT(sdtrace_file_error(NULL)[0] != 0);
}

static void failed_spawns_leave_the_handle_usable(void)
{
	char missing[] = "no-such-command", folder[] = "/usr";
	struct sdtrace *tracer = tracer_new(NULL);
	hit_set seen;

	CU_ASSERT(sdtrace_spawn(tracer, (char *[]){missing, NULL}, NULL) == -ENOENT);
	CU_ASSERT(strstr(sdtrace_error(tracer), missing) != NULL);
	CU_ASSERT(sdtrace_spawn(tracer, (char *[]){folder, NULL}, NULL) == -EACCES);
	CU_ASSERT(sdtrace_spawn(tracer, (char *[]){NULL}, NULL) < 0);
	CU_ASSERT(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);

	struct puppet puppet = puppet_spawn(tracer, NO_OPTIONS);

	watch(tracer, GUARDED, &seen);
	MUST(tracer, sdtrace_start(tracer));
	puppet_greet(&puppet);

	hit_set fired = puppet_fire(&puppet, 2);

	stop_and_free(tracer);
	puppet_finish(&puppet);
	CU_ASSERT(seen == fired);
}

static void a_process_is_untouched_until_the_start(void)
{
	struct sdtrace *tracer = tracer_new(NULL);
	struct puppet puppet = puppet_run();

	MUST(tracer, sdtrace_add(tracer, GUARDED, NULL));
	MUST(tracer, sdtrace_attach(tracer, puppet.pid, NULL));
	CU_ASSERT(puppet_ask(&puppet, "semaphore") == 0 && !code_is_patched(puppet.pid));
	sdtrace_free(tracer);
	puppet_finish(&puppet);
}

static void existing_children_can_be_left_out(void)
{
	struct sdtrace_attach_options options = {sizeof(options), SDTRACE_ATTACH_NO_DESCENDANTS};
	struct sdtrace *tracer = tracer_new(NULL);
	struct puppet puppet = puppet_run();

	puppet_tell(&puppet, "fork");
	puppet_greet(&puppet);
	MUST(tracer, sdtrace_add(tracer, GUARDED, NULL));
	MUST(tracer, sdtrace_attach(tracer, puppet.pid, &options));
	MUST(tracer, sdtrace_start(tracer));
	CU_ASSERT(puppet_ask(&puppet, "semaphore") == 0);
	puppet_ask(&puppet, "exit 0");

	puppet_tell(&puppet, "spawn");

	pid_t child = puppet_greet(&puppet);
	const struct sdtrace_event *event = collect_until(tracer, SDTRACE_EVENT_FORK);

	CU_ASSERT(event->pid == puppet.pid && event->child == child);
	CU_ASSERT_STRING_EQUAL(collect_until(tracer, SDTRACE_EVENT_EXEC)->file, setting("PUPPET"));
	CU_ASSERT(puppet_ask(&puppet, "semaphore") == 1);
	puppet_ask(&puppet, "exit 0");
	stop_and_free(tracer);
	puppet_finish(&puppet);
}

static void check_fields(const struct sdtrace_event *event)
{
	const struct sdtrace_field *number = sdtrace_event_field(event, 0);
	const struct sdtrace_field *text = sdtrace_event_find(event, "text");
	const struct sdtrace_field *where = sdtrace_event_find(event, "hex(arg0)");

	REQUIRE(number && text && where);
	CU_ASSERT(event->field_count == 3 && !sdtrace_event_field(event, 3));
	CU_ASSERT(sdtrace_event_find(event, "absent") == NULL);

	CU_ASSERT_STRING_EQUAL(number->name, "arg1");
	CU_ASSERT(!number->error && number->type == SDTRACE_TYPE_SIGNED && number->size == 8);
	CU_ASSERT(number->value.i64 == -8 && sdtrace_event_int(event, 0) == -8);
	CU_ASSERT(text->error && strstr(text->error, "0x8"));
	CU_ASSERT(where->type == SDTRACE_TYPE_POINTER && where->value.u64 == 8);

	for (size_t i = 0; i < 4; i++)
		CU_ASSERT_STRING_EQUAL(sdtrace_event_string(event, i), "");
	CU_ASSERT(sdtrace_event_int(event, 1) == 0 && sdtrace_event_int(event, 3) == 0);
	CU_ASSERT(sdtrace_event_float(event, 1) == 0);
}

static void a_hit_describes_itself(void)
{
	struct sdtrace *tracer = tracer_new(NULL);
	struct puppet puppet = puppet_run();
	const struct sdtrace_stats *stats = sdtrace_get_stats(tracer);
	const struct sdtrace_event *event;
	struct sdtrace_probe *probe;

	puppet_fire(&puppet, 8);
	MUST(tracer, sdtrace_add(tracer, "test:ti?k(arg1, text=str(arg0), hex(arg0))", &probe));
	MUST(tracer, sdtrace_attach(tracer, puppet.pid, NULL));
	MUST(tracer, sdtrace_start(tracer));
	puppet_fire(&puppet, 1);
	do
		REQUIRE(sdtrace_next(tracer, DEADLINE_MS, &event) == 1);
	while (event->type != SDTRACE_EVENT_HIT);

	CU_ASSERT(event->pid == puppet.pid && event->tid == puppet.pid && event->time > 0);
	CU_ASSERT(event->probe == probe && !event->user && sdtrace_probe_lists_fields(probe));
	CU_ASSERT(!event->lost && !event->child && !event->file && !event->message);
	CU_ASSERT(event->site == sdtrace_probe_site(probe, 0) && !sdtrace_probe_site(probe, 1));
	CU_ASSERT_STRING_EQUAL(event->site->name, "test:tick");
	CU_ASSERT_STRING_EQUAL(event->site->file, setting("PUPPET"));
	CU_ASSERT(event->site->function && strstr(event->site->function, "fire_once"));
	CU_ASSERT(event->site->field_count == 3);
	check_fields(event);
	CU_ASSERT(stats->backend == backend_under_test() && stats->lost_exact);
	CU_ASSERT(stats->hits == 1 && stats->lost == 0);
	stop_and_free(tracer);
	puppet_finish(&puppet);
}

static uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void the_system_clock_needs_no_allowance(void)
{
	struct sdtrace *tracer =
		tracer_new(&(struct sdtrace_options){.flags = SDTRACE_SYSTEM_CLOCK});
	struct puppet puppet = puppet_run();
	hit_set seen;

	watch(tracer, GUARDED, &seen);
	MUST(tracer, sdtrace_attach(tracer, puppet.pid, NULL));
	MUST(tracer, sdtrace_start(tracer));
	for (int i = 0; i < 5; i++) {
		uint64_t before = monotonic_ns();

		puppet_fire(&puppet, 1);

		uint64_t after = monotonic_ns();
		uint64_t time = collect_until(tracer, SDTRACE_EVENT_HIT)->time;

		CU_ASSERT(before <= time && time <= after);
	}
	stop_and_free(tracer);
	puppet_finish(&puppet);
}

static void stop_delivers_the_rest_and_the_final_loss(void)
{
	struct sdtrace *tracer = tracer_new(&(struct sdtrace_options){.buffer_size = 4096});
	struct puppet puppet = puppet_run();
	const struct sdtrace_event *event;
	uint64_t hits = 0, lost = 0;

	MUST(tracer, sdtrace_add(tracer, GUARDED, NULL));
	MUST(tracer, sdtrace_attach(tracer, puppet.pid, NULL));
	MUST(tracer, sdtrace_start(tracer));
	puppet_ask(&puppet, "fire 3000");
	MUST(tracer, sdtrace_stop(tracer));
	puppet_finish(&puppet);
	while (sdtrace_next(tracer, DEADLINE_MS, &event) == 1) {
		if (event->type == SDTRACE_EVENT_HIT)
			REQUIRE((uint64_t)sdtrace_event_int(event, 0) == hits++ + lost);
		lost += event->lost;
	}
	CU_ASSERT(hits > 0 && lost > 0 && hits + lost == 3000);
	CU_ASSERT(sdtrace_get_stats(tracer)->hits == hits &&
		  sdtrace_get_stats(tracer)->lost == lost);
	CU_ASSERT(sdtrace_next(tracer, 0, &event) == 0);
	sdtrace_free(tracer);
}

/* The caller is the reader, so it cannot read while it waits for a call to return. */
static void calls_return_while_a_lossless_target_waits(void)
{
	struct sdtrace *tracer = tracer_new(
		&(struct sdtrace_options){.buffer_size = 4096, .flags = SDTRACE_LOSSLESS});
	struct puppet puppet = puppet_run();
	const struct sdtrace_event *event;
	struct sdtrace_probe *other;
	int64_t next = 0;

	MUST(tracer, sdtrace_add(tracer, "test:work", NULL));
	MUST(tracer, sdtrace_attach(tracer, puppet.pid, NULL));
	MUST(tracer, sdtrace_start(tracer));
	puppet_ask(&puppet, "worker spin");
	for (int round = 1; round <= 10; round++) {
		MUST(tracer, sdtrace_add(tracer, GUARDED, &other));
		MUST(tracer, sdtrace_remove(tracer, other));
		while (next < round * 300) {
			REQUIRE(sdtrace_next(tracer, DEADLINE_MS, &event) == 1);
			if (event->type == SDTRACE_EVENT_HIT)
				REQUIRE(sdtrace_event_int(event, 0) == next++);
		}
	}
	CU_ASSERT(sdtrace_get_stats(tracer)->lost == 0);
	sdtrace_free(tracer);
	puppet_ask(&puppet, "progress 1000");
	puppet_finish(&puppet);
}

static bool is_refused(struct sdtrace *tracer, int result)
{
	return result < 0 && result != -EAGAIN && strlen(sdtrace_error(tracer)) > 0;
}

static void calls_in_the_wrong_order_are_refused(void)
{
	struct sdtrace *tracer = tracer_new(NULL), *stranger = tracer_new(NULL);
	struct puppet puppet = puppet_run();
	const struct sdtrace_event *event;
	hit_set seen, unused;
	struct sdtrace_probe *removed = watch(tracer, "test:tick", &unused);
	struct sdtrace_probe *probe = watch(tracer, GUARDED, &seen);

	CU_ASSERT(is_refused(tracer, sdtrace_next(tracer, 0, &event)));
	CU_ASSERT(is_refused(tracer, sdtrace_start(tracer)));
	CU_ASSERT(is_refused(tracer, sdtrace_attach(tracer, 0, NULL)));
	CU_ASSERT(is_refused(tracer, sdtrace_attach(tracer, -1, NULL)));
	CU_ASSERT(sdtrace_add(tracer, "test:tick(arg0", NULL) == -EINVAL);
	CU_ASSERT(is_refused(stranger, sdtrace_disable(stranger, probe)));
	MUST(tracer, sdtrace_remove(tracer, removed));
	CU_ASSERT(is_refused(tracer, sdtrace_enable(tracer, removed)));

	MUST(tracer, sdtrace_attach(tracer, puppet.pid, NULL));
	MUST(tracer, sdtrace_start(tracer));
	CU_ASSERT(is_refused(tracer, sdtrace_start(tracer)));

	hit_set fired = puppet_fire(&puppet, 2);

	MUST(tracer, sdtrace_stop(tracer));
	CU_ASSERT(is_refused(tracer, sdtrace_start(tracer)));
	CU_ASSERT(is_refused(tracer, sdtrace_resume(tracer)));
	CU_ASSERT(is_refused(tracer, sdtrace_attach(tracer, puppet.pid, NULL)));
	CU_ASSERT(is_refused(tracer, sdtrace_add(tracer, "test:tick", NULL)));
	collect_rest(tracer);
	CU_ASSERT(seen == fired && unused == 0);
	puppet_finish(&puppet);
	sdtrace_free(tracer);
	sdtrace_free(stranger);
}

int main(void)
{
	static const CU_TestInfo tests[] = {
		TEST(options_are_checked),
		TEST(options_may_be_older_or_newer),
		TEST(an_outline_gives_the_parts_of_probe_text),
		TEST(only_wrong_probe_text_has_a_column),
		TEST(a_missing_monitor_is_named),
		TEST(a_command_is_held_and_killed_if_never_started),
		TEST(a_command_runs_on_after_free),
		TEST(a_command_gets_its_directory_and_environment),
		TEST(a_command_inherits_blocked_signals_unless_told_not_to),
		TEST(a_listing_may_be_null),
		TEST(failed_spawns_leave_the_handle_usable),
		TEST(a_process_is_untouched_until_the_start),
		TEST(existing_children_can_be_left_out),
		TEST(a_hit_describes_itself),
		TEST(the_system_clock_needs_no_allowance),
		TEST(stop_delivers_the_rest_and_the_final_loss),
		TEST(calls_in_the_wrong_order_are_refused),
		/* The last is of SDTRACE_LOSSLESS, which the kernel's backends do not have. */
		TEST(calls_return_while_a_lossless_target_waits),
	};

	return unit_run("handles", tests,
			sizeof(tests) / sizeof(tests[0]) - (kernel_is_under_test() ? 1 : 0));
}
