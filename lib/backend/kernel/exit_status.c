#include "backend/kernel/exit_status.h"

#include <stdio.h>
#include <sys/ioctl.h>

#include "backend/pidfd.h"
#include "base/vec.h"
#include "process/status.h"

#define STAT_FLAGS_FIELD 9
#define STAT_EXIT_CODE_FIELD 52
#define FLAG_EXITING 4

/* The first version of the kernel's struct pidfd_info, which older headers lack. */
struct process_facts {
	uint64_t mask;
	uint64_t cgroup;
	uint32_t ids[11];
	int32_t status;
};

#define GET_FACTS _IOWR(0xff, 11, struct process_facts)
#define FACT_EXIT (1U << 3)

/* Returns the state's letter, or 0. */
static char read_stat(pid_t tid, int field, long *out)
{
	AUTO_VEC struct bytes text = {0};
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/stat", tid);

	/* The second field is the name, which may hold anything. */
	const char *name_end =
		bytes_read_file(&text, path) == 0 ? strrchr((char *)text.items, ')') : NULL;
	const char *at = name_end;

	for (int i = 2; at && i < field; i++)
		at = strchr(at + 1, ' ');
	if (!at)
		return 0;
	*out = strtol(at, NULL, 10);
	return name_end[2];
}

static void read_zombie(pid_t pid, int *status)
{
	long code;

	if (read_stat(pid, STAT_EXIT_CODE_FIELD, &code) == 'Z')
		*status = (int)code;
}

bool thread_lives_on(pid_t tid)
{
	long flags;

	return read_stat(tid, STAT_FLAGS_FIELD, &flags) && !(flags & FLAG_EXITING);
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
		*status =
			info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : info.si_status;
		return info.si_pid != 0;
	}
	if (!pidfd_wait(pidfd, 0))
		return false;
	read_zombie(pid, status);
	if (ioctl(pidfd, GET_FACTS, &facts) == 0 && facts.mask & FACT_EXIT)
		*status = facts.status;
	return true;
}
