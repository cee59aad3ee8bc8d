/* A check that fails in the host restores the targets, and comes back as an error. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "api/tracer.h"
#include "unit.h"

#define CODE_SIZE 8
#define DEADLINE_SECONDS 100

NEVER_INLINE void probed(void);
NEVER_INLINE void probed(void)
{
	usleep(1000);
	__asm__ volatile("");
}

static pid_t start_target(void)
{
	int ready[2];
	char byte;

	CU_ASSERT_FATAL(pipe(ready) == 0);

	pid_t pid = fork();

	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
		close(ready[1]);
		for (;;)
			probed();
	}
	close(ready[1]);
	CU_ASSERT(read(ready[0], &byte, 1) == 0);
	close(ready[0]);
	return pid;
}

static bool is_patched(pid_t pid, const struct sdtrace_site *site)
{
	char path[64], theirs[CODE_SIZE], original[CODE_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/mem", pid);

	AUTO_CLOSE int memory = open(path, O_RDONLY);
	AUTO_CLOSE int file = open(site->file, O_RDONLY);

	CU_ASSERT_FATAL(pread(memory, theirs, CODE_SIZE, (off_t)(uintptr_t)probed) == CODE_SIZE);
	CU_ASSERT_FATAL(pread(file, original, CODE_SIZE, (off_t)site->file_offset) == CODE_SIZE);
	return memcmp(theirs, original, CODE_SIZE) != 0;
}

static void a_failed_check_ends_the_trace_in_order(void)
{
	struct sdtrace_options options = {.size = sizeof(options),
					  .backend = SDTRACE_BACKEND_PTRACE,
					  .monitor_path = MONITOR};
	const struct sdtrace_event *event;
	struct sdtrace_probe *probe;
	struct sdtrace *tracer;
	pid_t pid = start_target();
	int result;

	alarm(DEADLINE_SECONDS);
	CU_ASSERT_FATAL(sdtrace_new(&options, &tracer) == 0);
	CU_ASSERT_FATAL(sdtrace_add(tracer, "uprobe:/proc/self/exe:probed+0()", &probe) == 0);
	CU_ASSERT_FATAL(sdtrace_attach(tracer, pid, NULL) == 0 && sdtrace_start(tracer) == 0);
	CU_ASSERT(is_patched(pid, sdtrace_probe_site(probe, 0)));

	session_set_site(&tracer->session.state, 12345, SDTRACE_SITE_JUMP, NULL);
	while ((result = sdtrace_next(tracer, -1, &event)) > 0)
		continue;
	CU_ASSERT(result == -ENOTRECOVERABLE);
	CU_ASSERT_PTR_NOT_NULL(strstr(sdtrace_error(tracer), "site 12345 was never announced"));
	CU_ASSERT(!sdtrace_get_stats(tracer)->lost_exact);
	CU_ASSERT(!is_patched(pid, sdtrace_probe_site(probe, 0)));
	CU_ASSERT(waitpid(pid, NULL, WNOHANG) == 0);
	sdtrace_free(tracer);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

static void an_unsound_site_is_not_taken(void)
{
	struct sdtrace_probe probe = {0}, *probes[] = {&probe};
	struct session_state state = {.probes = {probes, 1, 1}};

	session_add_site(&state, 1, "file", &(struct site_spec){0});
	CU_ASSERT(state.failure.code == ENOTRECOVERABLE && state.sites.count == 0);
	state.failure.code = 0;
	session_add_site(&state, 0, "file", &(struct site_spec){.flow.own_fields = 1});
	CU_ASSERT(state.failure.code == ENOTRECOVERABLE && state.sites.count == 0);
	vec_free(&state.sites);
}

UNIT_MAIN("host_checks", TEST(a_failed_check_ends_the_trace_in_order),
	  TEST(an_unsound_site_is_not_taken))
