#include "monitor/ptrace/wait_status.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

/* PTRACE_O_TRACESYSGOOD sets this bit in the SIGTRAP of a system-call stop. */
#define SYSCALL_TRAP (SIGTRAP | 0x80)

static enum report_kind kind_of_stop(int event, int signal)
{
	switch (event) {
	case 0:
		return signal == SYSCALL_TRAP ? REPORT_SYSCALL : REPORT_SIGNAL;
	case PTRACE_EVENT_STOP:
		return signal == SIGTRAP ? REPORT_INTERRUPT : REPORT_GROUP_STOP;
	case PTRACE_EVENT_CLONE:
	case PTRACE_EVENT_FORK:
		return REPORT_CLONE;
	case PTRACE_EVENT_VFORK:
		return REPORT_VFORK;
	case PTRACE_EVENT_EXEC:
		return REPORT_EXEC;
	case PTRACE_EVENT_EXIT:
		return REPORT_EXIT;
	default:
		return REPORT_OTHER_EVENT;
	}
}

struct report wait_status_classify(pid_t tid, int status)
{
	struct report report = {.tid = tid, .kind = REPORT_GONE, .status = status};

	if (WIFSTOPPED(status))
		report.kind = kind_of_stop(status >> 16, WSTOPSIG(status));
	if (report.kind == REPORT_SIGNAL)
		report.signal = WSTOPSIG(status);
	else if (WIFSIGNALED(status))
		report.signal = WTERMSIG(status);
	return report;
}

const char *report_kind_name(enum report_kind kind)
{
	static const char *const names[] = {
		[REPORT_NONE] = "nothing",
		[REPORT_SIGNAL] = "signal",
		[REPORT_SYSCALL] = "syscall",
		[REPORT_INTERRUPT] = "interrupt",
		[REPORT_GROUP_STOP] = "group-stop",
		[REPORT_CLONE] = "clone",
		[REPORT_VFORK] = "vfork",
		[REPORT_EXEC] = "exec",
		[REPORT_EXIT] = "exit",
		[REPORT_OTHER_EVENT] = "event",
		[REPORT_GONE] = "gone",
	};

	return names[kind];
}
