/* Wait statuses from a real tracee, and the checks on changes of state. */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/check.h"
#include "base/state_table.h"
#include "monitor/process/address_space.h"
#include "monitor/ptrace/wait_status.h"
#include "unit.h"

#define OPTIONS                                                                                 \
	(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | \
	 PTRACE_O_EXITKILL)

static struct report next_of(pid_t pid)
{
	int status = 0;

	CU_ASSERT_EQUAL(waitpid(pid, &status, __WALL), pid);
	return wait_status_classify(pid, status);
}

static struct report after(enum __ptrace_request request, pid_t pid, int signal)
{
	CU_ASSERT_EQUAL(ptrace(request, pid, NULL, as_pointer((uint64_t)signal)), 0);
	return next_of(pid);
}

static bool is(struct report report, enum report_kind kind, int signal)
{
	return report.kind == kind && report.signal == signal;
}

static void be_tracee(int go)
{
	sigset_t children;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);
	if (read(go, &(char){0}, 1) == 1 && fork() != 0)
		execl("/bin/true", "true", NULL);
	syscall(SYS_exit_group, 7);
}

static void each_stop_has_its_kind(void)
{
	unsigned long child = 0;
	int go[2];

	alarm(60);
	CU_ASSERT_FATAL(pipe(go) == 0);

	pid_t pid = fork();

	if (pid == 0)
		be_tracee(go[0]);
	CU_ASSERT_FATAL(ptrace(PTRACE_SEIZE, pid, NULL, as_pointer(OPTIONS)) == 0);
	CU_ASSERT(is(after(PTRACE_INTERRUPT, pid, 0), REPORT_INTERRUPT, 0));
	kill(pid, SIGTRAP);
	CU_ASSERT(is(after(PTRACE_CONT, pid, 0), REPORT_SIGNAL, SIGTRAP));
	kill(pid, SIGSTOP);
	CU_ASSERT(is(after(PTRACE_CONT, pid, 0), REPORT_SIGNAL, SIGSTOP));
	CU_ASSERT(is(after(PTRACE_CONT, pid, SIGSTOP), REPORT_GROUP_STOP, 0));
	kill(pid, SIGCONT);
	CU_ASSERT(is(after(PTRACE_CONT, pid, 0), REPORT_INTERRUPT, 0));
	CU_ASSERT(is(after(PTRACE_CONT, pid, 0), REPORT_SIGNAL, SIGCONT));
	CU_ASSERT(is(after(PTRACE_SYSCALL, pid, 0), REPORT_SYSCALL, 0));
	CU_ASSERT_EQUAL(write(go[1], "", 1), 1);
	CU_ASSERT(is(after(PTRACE_CONT, pid, 0), REPORT_CLONE, 0));

	ptrace(PTRACE_GETEVENTMSG, pid, NULL, &child);
	CU_ASSERT(is(next_of((pid_t)child), REPORT_INTERRUPT, 0));
	CU_ASSERT(is(after(PTRACE_CONT, (pid_t)child, 0), REPORT_EXIT, 0));

	struct report end = after(PTRACE_CONT, (pid_t)child, 0);

	CU_ASSERT(is(end, REPORT_GONE, 0) && WEXITSTATUS(end.status) == 7);
	CU_ASSERT(is(after(PTRACE_CONT, pid, 0), REPORT_EXEC, 0));
	kill(pid, SIGTERM);
	CU_ASSERT(is(after(PTRACE_CONT, pid, 0), REPORT_SIGNAL, SIGTERM));
	CU_ASSERT(is(after(PTRACE_CONT, pid, SIGTERM), REPORT_EXIT, 0));
	CU_ASSERT(is(after(PTRACE_CONT, pid, 0), REPORT_GONE, SIGTERM));
}

/* Callers warn of any other failure, and so cast doubt on the trace. */
static void the_memory_of_a_reaped_thread_is_that_of_no_process(void)
{
	struct address_space space = {.proc = {.memory_fd = -1, .maps_fd = -1}};
	pid_t pid = fork();

	if (pid == 0)
		_exit(0);
	CU_ASSERT_EQUAL(next_of(pid).kind, REPORT_GONE);
	CU_ASSERT_EQUAL(address_space_open(&space, pid), -ESRCH);
}

static void a_check_keeps_the_first_failure(void)
{
	struct error failure = {0};
	int evaluations = 0;

	CU_ASSERT(CHECK(&failure, ++evaluations == 1) && failure.code == 0);
	CU_ASSERT(!CHECK(&failure, evaluations == 2) && failure.code == ENOTRECOVERABLE);
	CU_ASSERT(!CHECK(&failure, evaluations == 3));
	CU_ASSERT_PTR_NOT_NULL(strstr(failure.text, "first_failure(): evaluations == 2"));
}

static void a_table_allows_only_its_own_changes(void)
{
	static const struct state_row rows[] = {{"shut", STATE_BIT(1)}, {"open", 0}};
	const struct state_table door = {"door", rows};
	const struct debug_log off = {-1};
	struct error failure = {0};

	state_table_check(&door, 4, 0, 1, &off, &failure);
	state_table_check(&door, 4, 1, 1, &off, &failure);
	CU_ASSERT_EQUAL(failure.code, 0);
	state_table_check(&door, 4, 1, 0, &off, &failure);
	CU_ASSERT_PTR_NOT_NULL(strstr(failure.text, "door 4 cannot go from open to shut"));
}

UNIT_MAIN("states", TEST(each_stop_has_its_kind),
	  TEST(the_memory_of_a_reaped_thread_is_that_of_no_process),
	  TEST(a_check_keeps_the_first_failure), TEST(a_table_allows_only_its_own_changes))
