/* One tracer with jumps in some targets and kernel uprobes in others. test_auto.py runs it as root.
 */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "stage.h"

static struct sdtrace *tracer;
static struct puppet untraced, debugged;

/* Hits of the two puppets have to differ in their numbers, so one starts far ahead. */
static void begin(void)
{
	tracer = tracer_new(NULL);
	untraced = puppet_run();
	debugged = puppet_run();
	puppet_fire(&debugged, 32);
	REQUIRE(ptrace(PTRACE_SEIZE, debugged.pid, NULL, NULL) == 0);
	MUST(tracer, sdtrace_attach(tracer, untraced.pid, NULL));
	MUST(tracer, sdtrace_start(tracer));
}

static void end(void)
{
	stop_and_free(tracer);
	puppet_finish(&untraced);
	CU_ASSERT(!code_is_patched(debugged.pid) && puppet_ask(&debugged, "semaphore") == 0);
	kill(debugged.pid, SIGKILL);
	puppet_dismiss(&debugged);
	REQUIRE(waitpid(debugged.pid, NULL, 0) == debugged.pid);
}

static hit_set fire_both(void)
{
	return puppet_fire(&untraced, 2) | puppet_fire(&debugged, 2);
}

static void a_debugged_process_joins_a_running_tracer(void)
{
	hit_set seen;

	begin();
	watch(tracer, GUARDED, &seen);
	MUST(tracer, sdtrace_attach(tracer, debugged.pid, NULL));

	hit_set fired = fire_both();
	const struct sdtrace_target *first = sdtrace_get_target(tracer, 0);
	const struct sdtrace_target *second = sdtrace_get_target(tracer, 1);

	REQUIRE(first && second && !sdtrace_get_target(tracer, 2));
	CU_ASSERT(first->pid == untraced.pid && first->backend == SDTRACE_BACKEND_JUMP);
	CU_ASSERT(second->pid == debugged.pid && second->backend == SDTRACE_BACKEND_TRACEFS);
	CU_ASSERT(!first->reason && second->reason);
	CU_ASSERT(sdtrace_get_stats(tracer)->backend == SDTRACE_BACKEND_JUMP);
	end();
	CU_ASSERT(seen == fired);
}

static void every_change_holds_on_both_backends(void)
{
	hit_set seen;

	begin();
	MUST(tracer, sdtrace_attach(tracer, debugged.pid, NULL));
	fire_both();

	struct sdtrace_probe *probe = watch(tracer, GUARDED, &seen);
	hit_set fired = fire_both();

	MUST(tracer, sdtrace_disable(tracer, probe));
	fire_both();
	MUST(tracer, sdtrace_enable(tracer, probe));
	fired |= fire_both();
	MUST(tracer, sdtrace_pause(tracer));
	fire_both();
	MUST(tracer, sdtrace_resume(tracer));
	fired |= fire_both();
	MUST(tracer, sdtrace_remove(tracer, probe));
	fire_both();
	end();
	CU_ASSERT(seen == fired);
}

static void a_second_probe_shares_a_site_under_a_debugger(void)
{
	hit_set seen, seen_too;

	begin();
	MUST(tracer, sdtrace_attach(tracer, debugged.pid, NULL));
	watch(tracer, GUARDED, &seen);
	watch(tracer, GUARDED, &seen_too);

	hit_set fired = fire_both();

	end();
	CU_ASSERT(seen == fired && seen_too == fired);
}

/* The child has inherited the uprobes, so jumps there would count each hit twice. */
static void a_child_on_the_kernel_is_not_taken_again(void)
{
	hit_set seen;

	begin();
	watch(tracer, GUARDED, &seen);
	MUST(tracer, sdtrace_attach(tracer, debugged.pid, NULL));
	puppet_tell(&debugged, "fork");

	pid_t child = puppet_greet(&debugged);

	MUST(tracer, sdtrace_attach(tracer, child, NULL));
	CU_ASSERT(status_number(child, "TracerPid") == 0);

	hit_set fired = fire_both();

	end();
	CU_ASSERT(seen == fired);
}

UNIT_MAIN("mixed", TEST(a_debugged_process_joins_a_running_tracer),
	  TEST(every_change_holds_on_both_backends),
	  TEST(a_second_probe_shares_a_site_under_a_debugger),
	  TEST(a_child_on_the_kernel_is_not_taken_again))
