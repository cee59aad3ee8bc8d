/* Control while the target runs. When a call returns, the change holds, so every count is exact. */
#include <sys/resource.h>
#include <time.h>

#include "stage.h"

static struct sdtrace *tracer;
static struct puppet puppet;

static void prepare(void)
{
	tracer = tracer_new(NULL);
	puppet = puppet_run();
	MUST(tracer, sdtrace_attach(tracer, puppet.pid, NULL));
}

static void begin(void)
{
	prepare();
	MUST(tracer, sdtrace_start(tracer));
}

static void end(void)
{
	stop_and_free(tracer);
	puppet_finish(&puppet);
}

static long semaphore(void)
{
	return puppet_ask(&puppet, "semaphore");
}

static bool untouched(void)
{
	return semaphore() == 0 && !code_is_patched(puppet.pid);
}

static hit_set fire(void)
{
	return puppet_fire(&puppet, 2);
}

static void add_and_remove(void)
{
	hit_set seen, seen_again;

	begin();
	CU_ASSERT(untouched());
	fire();

	struct sdtrace_probe *probe = watch(tracer, GUARDED, &seen);
	hit_set fired = fire();

	CU_ASSERT(semaphore() == 1 && code_is_patched(puppet.pid));
	MUST(tracer, sdtrace_remove(tracer, probe));
	CU_ASSERT(untouched());
	fire();
	watch(tracer, GUARDED, &seen_again);

	hit_set fired_again = fire();

	/* Its hits are still in the ring, so the removed probe must still be readable. */
	CU_ASSERT(collect_until(tracer, SDTRACE_EVENT_HIT)->probe == probe);
	CU_ASSERT_STRING_EQUAL(sdtrace_probe_text(probe), GUARDED);
	end();
	CU_ASSERT(seen == fired && seen_again == fired_again);
}

static void disable_and_enable(void)
{
	hit_set seen, fired = 0;

	prepare();

	struct sdtrace_probe *probe = watch(tracer, GUARDED, &seen);

	MUST(tracer, sdtrace_disable(tracer, probe));
	MUST(tracer, sdtrace_start(tracer));
	for (int i = 0; i < 3; i++) {
		CU_ASSERT(untouched());
		fire();
		/* Twice, because these set a state and do not count. */
		MUST(tracer, sdtrace_enable(tracer, probe));
		MUST(tracer, sdtrace_enable(tracer, probe));
		CU_ASSERT(semaphore() == 1);
		fired |= fire();
		MUST(tracer, sdtrace_disable(tracer, probe));
		MUST(tracer, sdtrace_disable(tracer, probe));
	}
	end();
	CU_ASSERT(seen == fired);
}

static void pause_and_resume(void)
{
	hit_set kept, dropped, added;

	begin();
	watch(tracer, GUARDED, &kept);

	struct sdtrace_probe *probe = watch(tracer, "test:tick", &dropped);
	hit_set before = fire();

	MUST(tracer, sdtrace_pause(tracer));
	CU_ASSERT(untouched());
	MUST(tracer, sdtrace_disable(tracer, probe));
	watch(tracer, "test:twin", &added);
	CU_ASSERT(untouched());
	fire();
	MUST(tracer, sdtrace_resume(tracer));
	/* The kernel counts once for each site. */
	CU_ASSERT(semaphore() == (kernel_is_under_test() ? 2 : 1));

	hit_set after = fire();

	end();
	CU_ASSERT(kept == (before | after) && dropped == before && added == after);
}

static void processes_are_followed_during_a_pause(void)
{
	hit_set seen;

	begin();
	watch(tracer, GUARDED, &seen);
	MUST(tracer, sdtrace_pause(tracer));
	puppet_tell(&puppet, "spawn");

	pid_t child = puppet_greet(&puppet);

	CU_ASSERT(semaphore() == 0 && !code_is_patched(child));
	fire();
	MUST(tracer, sdtrace_resume(tracer));

	hit_set fired = fire();

	CU_ASSERT(collect_until(tracer, SDTRACE_EVENT_HIT)->pid == child);
	puppet_ask(&puppet, "exit 0");
	end();
	CU_ASSERT(seen == fired);
}

static void a_change_holds_in_every_process(void)
{
	hit_set seen;

	begin();

	struct sdtrace_probe *probe = watch(tracer, GUARDED, &seen);

	puppet_tell(&puppet, "fork");

	pid_t child = puppet_greet(&puppet);

	MUST(tracer, sdtrace_disable(tracer, probe));
	CU_ASSERT(untouched() && !code_is_patched(child));
	fire();
	MUST(tracer, sdtrace_enable(tracer, probe));

	hit_set fired = fire();

	puppet_ask(&puppet, "exit 0");
	CU_ASSERT(semaphore() == 1);
	fired |= fire();
	end();
	CU_ASSERT(seen == fired);
}

static void probes_share_a_site(void)
{
	hit_set first_seen, second_seen;

	begin();

	struct sdtrace_probe *first = watch(tracer, GUARDED, &first_seen);
	hit_set first_alone = fire();
	struct sdtrace_probe *second = watch(tracer, GUARDED "(i32(arg0), *arg0)", &second_seen);
	hit_set both = fire();

	CU_ASSERT(semaphore() == 1);
	MUST(tracer, sdtrace_remove(tracer, first));
	CU_ASSERT(semaphore() == 1);

	hit_set second_alone = fire();

	MUST(tracer, sdtrace_disable(tracer, second));
	CU_ASSERT(untouched());
	end();
	CU_ASSERT(first_seen == (first_alone | both) && second_seen == (both | second_alone));
}

static void sites_share_a_semaphore(void)
{
	hit_set guarded_seen, twin_seen;
	struct sdtrace_probe *raised;

	begin();

	struct sdtrace_probe *guarded = watch(tracer, GUARDED, &guarded_seen);
	struct sdtrace_probe *twin = watch(tracer, "test:twin", &twin_seen);
	hit_set both = fire();

	MUST(tracer, sdtrace_disable(tracer, guarded));
	CU_ASSERT(semaphore() == 1);

	hit_set twin_alone = fire();

	MUST(tracer, sdtrace_raise(tracer, GUARDED, &raised));
	MUST(tracer, sdtrace_remove(tracer, twin));
	CU_ASSERT(semaphore() == 1 && !code_is_patched(puppet.pid));
	fire();

	const struct sdtrace_site *site = sdtrace_probe_site(raised, 0);

	CU_ASSERT(site && site->mechanism == SDTRACE_SITE_RAISED);
	MUST(tracer, sdtrace_remove(tracer, raised));
	CU_ASSERT(untouched());
	end();
	CU_ASSERT(guarded_seen == both && twin_seen == (both | twin_alone));
}

static void another_tracers_count_is_kept(void)
{
	hit_set seen;

	begin();
	puppet_ask(&puppet, "semaphore 5");

	struct sdtrace_probe *probe = watch(tracer, GUARDED, &seen);

	CU_ASSERT(puppet_ask(&puppet, "semaphore 2") == 8);
	MUST(tracer, sdtrace_disable(tracer, probe));
	CU_ASSERT(semaphore() == 7);
	fire();
	MUST(tracer, sdtrace_enable(tracer, probe));
	CU_ASSERT(puppet_ask(&puppet, "semaphore -4") == 4);
	MUST(tracer, sdtrace_pause(tracer));
	CU_ASSERT(semaphore() == 3);
	stop_and_free(tracer);
	CU_ASSERT(puppet_ask(&puppet, "semaphore -3") == 0);
	puppet_finish(&puppet);
	CU_ASSERT(seen == 0);
}

/* A breakpoint shows in the kernel's count of context switches, whatever the library says. */
static bool hits_stop_the_thread(hit_set *fired)
{
	long before = status_number(puppet.pid, "voluntary_ctxt_switches");

	*fired |= puppet_fire(&puppet, 15);
	return status_number(puppet.pid, "voluntary_ctxt_switches") - before >= 15;
}

static void jumps_are_switched_off_and_on(void)
{
	enum sdtrace_mechanism otherwise =
		kernel_is_under_test() ? SDTRACE_SITE_UPROBE : SDTRACE_SITE_BREAKPOINT;
	bool has_jumps = backend_under_test() == SDTRACE_BACKEND_JUMP;
	hit_set seen, fired = 0;

	begin();

	struct sdtrace_probe *probe = watch(tracer, GUARDED, &seen);

	for (int i = 0; i < 4; i++) {
		bool jumps = has_jumps && i % 2 == 1;

		/* Elsewhere the call may be refused, but must not bring jumps in. */
		CU_ASSERT(sdtrace_set_jumps(tracer, i % 2 == 1) == 0 || !has_jumps);

		const struct sdtrace_site *site = sdtrace_probe_site(probe, 0);

		REQUIRE(site);
		CU_ASSERT(site->mechanism == (jumps ? SDTRACE_SITE_JUMP : otherwise));
		CU_ASSERT(hits_stop_the_thread(&fired) ==
			  (site->mechanism == SDTRACE_SITE_BREAKPOINT));
		CU_ASSERT(semaphore() == 1);
	}
	end();
	CU_ASSERT(seen == fired);
}

static void a_probe_added_late_waits_for_its_file(void)
{
	char command[4096];
	struct sdtrace_probe *probe;
	const struct sdtrace_event *event;
	size_t calls = 0;

	begin();
	MUST(tracer, sdtrace_add(tracer, "test:plugin(str(arg0))", &probe));
	CU_ASSERT(sdtrace_probe_check(tracer, probe) == -ENOENT);
	CU_ASSERT(sdtrace_probe_site(probe, 0) == NULL);

	/* Loaded while the probe is disabled, the file must still be known when it is enabled. */
	MUST(tracer, sdtrace_disable(tracer, probe));
	snprintf(command, sizeof(command), "dlopen %s", setting("PLUGIN"));
	puppet_ask(&puppet, command);
	CU_ASSERT(puppet_ask(&puppet, "call 1") == 0);
	MUST(tracer, sdtrace_enable(tracer, probe));
	CU_ASSERT(puppet_ask(&puppet, "call 3") == 1);
	CU_ASSERT(sdtrace_probe_check(tracer, probe) == 0);

	MUST(tracer, sdtrace_stop(tracer));
	while (sdtrace_next(tracer, DEADLINE_MS, &event) == 1) {
		if (event->type == SDTRACE_EVENT_HIT) {
			if (backend_under_test() != SDTRACE_BACKEND_PERF) /* it has no strings */
				CU_ASSERT_STRING_EQUAL(sdtrace_event_string(event, 0), "call");
			calls++;
		}
	}
	CU_ASSERT(calls == 3);
	end();
}

/* Between the probes the library has no sites, so the monitor lets it come and go unlisted. */
static void a_probe_is_added_in_the_midst_of_a_load(void)
{
	char command[4096];
	struct sdtrace_probe *probe;

	if (kernel_is_under_test())
		return; /* there a library is armed late unless its path is named */
	begin();
	snprintf(command, sizeof(command), "keep-reloading %s", setting("PLUGIN"));
	puppet_ask(&puppet, command);
	for (int round = 0; round < 100; round++) {
		MUST(tracer, sdtrace_add(tracer, "test:*u*", &probe));
		CU_ASSERT(semaphore() == 1);
		puppet_ask(&puppet, "removal");
		MUST(tracer, sdtrace_remove(tracer, probe));
		puppet_ask(&puppet, "removal");
		CU_ASSERT(semaphore() == 0);
	}
	sdtrace_free(tracer);
	puppet_finish(&puppet);
}

/* A kernel backend takes descriptors for each thread, and may run out half-way. */
static void a_failed_attach_is_undone(void)
{
	struct puppet late = puppet_run();
	struct rlimit usual, tight;
	hit_set seen;

	for (int i = 0; i < 7; i++)
		puppet_ask(&late, "worker pace");
	begin();
	watch(tracer, GUARDED, &seen);
	REQUIRE(getrlimit(RLIMIT_NOFILE, &usual) == 0);

	/* Enough for the news of all its threads, and for the probe in half of them. */
	int lowest_free = dup(0);

	tight = (struct rlimit){(rlim_t)(lowest_free + 2 + 12 * sysconf(_SC_NPROCESSORS_ONLN)),
				usual.rlim_max};
	close(lowest_free);
	REQUIRE(tight.rlim_cur > usual.rlim_max || setrlimit(RLIMIT_NOFILE, &tight) == 0);

	int result = sdtrace_attach(tracer, late.pid, NULL);

	REQUIRE(setrlimit(RLIMIT_NOFILE, &usual) == 0);
	CU_ASSERT(result == 0 || result == -EMFILE);
	CU_ASSERT(result < 0 || backend_under_test() != SDTRACE_BACKEND_TRACEFS);
	if (backend_under_test() != SDTRACE_BACKEND_PERF)
		CU_ASSERT(puppet_ask(&late, "semaphore") == (result == 0));

	hit_set fired = fire();

	end();
	CU_ASSERT(seen == fired);
	puppet_finish(&late);
}

static void a_process_joins_a_running_tracer(void)
{
	struct puppet late = puppet_run();
	hit_set seen;

	begin();
	watch(tracer, GUARDED, &seen);
	MUST(tracer, sdtrace_attach(tracer, late.pid, NULL));

	hit_set fired = puppet_fire(&late, 3);

	CU_ASSERT(collect_until(tracer, SDTRACE_EVENT_HIT)->pid == late.pid);
	end();
	puppet_finish(&late);
	CU_ASSERT(seen == fired);
}

/* Applies one of the changes that must not disturb other probes on the same site. */
static void meddle(int round, struct sdtrace_probe **other)
{
	switch (round % 6) {
	case 0:
		MUST(tracer, sdtrace_add(tracer, "test:work(arg0, str(arg0))", other));
		break;
	case 1:
	case 4:
		if (backend_under_test() == SDTRACE_BACKEND_JUMP)
			MUST(tracer, sdtrace_set_jumps(tracer, round % 6 == 4));
		break;
	case 2:
		MUST(tracer, sdtrace_disable(tracer, *other));
		break;
	case 3:
		MUST(tracer, sdtrace_enable(tracer, *other));
		break;
	default:
		MUST(tracer, sdtrace_remove(tracer, *other));
	}
}

static void a_probe_misses_nothing_while_its_site_is_rewritten(void)
{
	struct sdtrace_probe *steady, *other = NULL;
	const struct sdtrace_event *event;
	int64_t next = 0;

	begin();
	MUST(tracer, sdtrace_add(tracer, "test:work", &steady));
	puppet_ask(&puppet, "worker pace");
	for (int round = 0; round < 100; round++) {
		meddle(round, &other);

		long reached = puppet_ask(&puppet, "progress 2");

		while (next < reached) {
			REQUIRE(sdtrace_next(tracer, DEADLINE_MS, &event) == 1);
			if (event->type == SDTRACE_EVENT_HIT && event->probe == steady)
				REQUIRE(sdtrace_event_int(event, 0) == next++);
		}
	}
	CU_ASSERT(sdtrace_get_stats(tracer)->lost == 0);
	sdtrace_free(tracer);
	puppet_finish(&puppet);
}

/* On tracefs a thread that is exiting holds the event a moment longer, and then removes it. */
static void await_original_code(void)
{
	time_t deadline = time(NULL) + DEADLINE_MS / 1000;

	while (code_is_patched(puppet.pid))
		REQUIRE(backend_under_test() == SDTRACE_BACKEND_TRACEFS && time(NULL) < deadline);
}

/* The workers check their own results, and end the process if one is wrong. */
static void toggling_under_threads_that_fire_flat_out(void)
{
	struct sdtrace_probe *probe;

	begin();
	MUST(tracer, sdtrace_add(tracer, "test:work", &probe));
	puppet_ask(&puppet, "worker spin");
	puppet_ask(&puppet, "worker spin");
	puppet_ask(&puppet, "worker threads");
	for (int round = 0; round < 40; round++) {
		MUST(tracer, round % 2 ? sdtrace_pause(tracer) : sdtrace_disable(tracer, probe));
		await_original_code();
		MUST(tracer, round % 2 ? sdtrace_resume(tracer) : sdtrace_enable(tracer, probe));
		puppet_ask(&puppet, "progress 1");
	}
	sdtrace_free(tracer);
	puppet_finish(&puppet);
}

UNIT_MAIN("control", TEST(add_and_remove), TEST(disable_and_enable), TEST(pause_and_resume),
	  TEST(processes_are_followed_during_a_pause), TEST(a_change_holds_in_every_process),
	  TEST(probes_share_a_site), TEST(sites_share_a_semaphore),
	  TEST(another_tracers_count_is_kept), TEST(jumps_are_switched_off_and_on),
	  TEST(a_probe_added_late_waits_for_its_file),
	  TEST(a_probe_is_added_in_the_midst_of_a_load), TEST(a_failed_attach_is_undone),
	  TEST(a_process_joins_a_running_tracer),
	  TEST(a_probe_misses_nothing_while_its_site_is_rewritten),
	  TEST(toggling_under_threads_that_fire_flat_out))
