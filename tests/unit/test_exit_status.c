/* How a process ended, as one who is not its tracer can tell. */
#include <signal.h>

#include "proc/exit_status.h"
#include "proc/pidfd.h"
#include "unit/workshop.h"

#define UNKNOWN (-1)
#define NOBODY 65534

static pid_t make_zombie(int code)
{
	pid_t pid = fork();
	siginfo_t info;

	REQUIRE(pid >= 0);
	if (pid == 0)
		_exit(code);
	REQUIRE(waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT) == 0);
	return pid;
}

static void a_child_that_runs_has_no_status(void)
{
	pid_t child = fork();
	int status = UNKNOWN;

	REQUIRE(child >= 0);
	if (child == 0)
		_exit(pause());

	AUTO_CLOSE int fd = pidfd_for(child);

	CU_ASSERT(!process_has_ended(child, fd, &status) && status == UNKNOWN);
	kill(child, SIGKILL);
	CU_ASSERT(pidfd_wait(fd, -1) && process_has_ended(child, fd, &status) && status == SIGKILL);
	pidfd_reap(fd);
}

static void a_zombie_shows_its_status(void)
{
	for (int code = 0; code < 2; code++) {
		pid_t zombie = make_zombie(code);
		int status = UNKNOWN;

		CU_ASSERT(process_has_ended(zombie, -1, &status) && status == W_EXITCODE(code, 0));
		waitpid(zombie, NULL, 0);
	}
}

/* To another user the kernel shows a status of 0. Only root can be both users. */
static void a_hidden_status_is_not_success(void)
{
	if (geteuid() != 0)
		return;

	pid_t zombie = make_zombie(3), other = fork();
	int status = UNKNOWN;

	REQUIRE(other >= 0);
	if (other == 0)
		_exit(setuid(NOBODY) < 0 || !process_has_ended(zombie, -1, &status) ||
		      status != UNKNOWN);
	CU_ASSERT(waitpid(other, &status, 0) == other && status == 0);
	waitpid(zombie, NULL, 0);
}

UNIT_MAIN("exit_status", TEST(a_child_that_runs_has_no_status), TEST(a_zombie_shows_its_status),
	  TEST(a_hidden_status_is_not_success))
