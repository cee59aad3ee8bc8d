#include "proc/exit_status.h"

#include <stdio.h>
#include <sys/ioctl.h>

#include "proc/pidfd.h"
#include "proc/stat.h"
#include "proc/status.h"
#include "proc/threads.h"

/* The first version of the kernel's struct pidfd_info, which older headers lack. */
struct process_facts {
	uint64_t mask;
	uint64_t cgroup;
	uint32_t ids[11];
	int32_t status;
};

#define GET_FACTS _IOWR(0xff, 11, struct process_facts)
#define FACT_EXIT (1U << 3)

/*
 * /proc shows an exit code of 0 to whoever may not trace the process. The link to its program tells
 * whether we may: that gives EACCES, and otherwise ENOENT for a zombie.
 */
static bool shows_its_status(pid_t pid)
{
	char path[64], target;

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return readlink(path, &target, sizeof(target)) >= 0 || errno != EACCES;
}

static void read_zombie(pid_t pid, int *status)
{
	uint64_t code;

	if (stat_read(pid, STAT_EXIT_CODE, &code) == 'Z' && (code || shows_its_status(pid)))
		*status = (int)code;
}

bool process_has_ended(pid_t pid, int pidfd, int *status)
{
	struct process_facts facts = {.mask = FACT_EXIT};
	struct status now;
	siginfo_t info = {0};

	if (pidfd < 0) {
		int result = status_read(process_live_thread(pid), &now, NULL);

		read_zombie(pid, status);
		return result == -ESRCH || (result == 0 && now.state == 'Z');
	}
	/* A child of the host's counts as ended once it can be reaped, which a tracer may delay. */
	if (syscall(SYS_waitid, WAIT_FOR_PIDFD, pidfd, &info, WEXITED | WNOHANG | WNOWAIT, NULL) ==
	    0) {
		if (!info.si_pid)
			return false;
		*status =
			info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : info.si_status;
		return true;
	}
	if (!pidfd_wait(pidfd, 0))
		return false;
	read_zombie(pid, status);
	if (ioctl(pidfd, GET_FACTS, &facts) == 0 && facts.mask & FACT_EXIT)
		*status = facts.status;
	return true;
}
