#include "monitor/seccomp/trial.h"

#include <sys/ptrace.h>
#include <sys/resource.h>

#include "monitor/ptrace/run.h"
#include "proc/status.h"

bool trial_begin(struct monitor *monitor, pid_t child)
{
	struct report report;

	if (!run_take_report(monitor, child, &report) || report.kind == REPORT_GONE)
		return false;
	/* Before Linux 5.16 a filter's kill dumps core at once, with no stop before it. */
	prlimit(child, RLIMIT_CORE, &(struct rlimit){0, 0}, NULL);
	return ptrace(PTRACE_SETOPTIONS, child, NULL,
		      as_pointer(PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL)) == 0;
}

/* Job control may stop the child with the rest of its group, which is ignored. */
static enum trial_outcome run_to_system_call(struct monitor *monitor, pid_t child)
{
	struct report report;

	do {
		if (ptrace(PTRACE_SYSCALL, child, NULL, NULL) < 0 ||
		    !run_take_report(monitor, child, &report))
			return TRIAL_LOST;
		if (report.kind == REPORT_GONE)
			return report.signal == SIGSYS ? TRIAL_FATAL : TRIAL_LOST;
	} while (report.signal == SIGSTOP || report_is_event_stop(report.kind));
	return report.kind == REPORT_SYSCALL ? TRIAL_RETURNED : TRIAL_LOST;
}

enum trial_outcome trial_call(struct monitor *monitor, pid_t child, uint64_t stub,
			      struct system_call *call)
{
	struct registers registers;
	struct system_call made;
	struct status status;

	if (registers_get(child, &registers) < 0)
		return TRIAL_LOST;
	call_stub_enter(&registers, stub, call);
	if (registers_set(child, &registers) < 0)
		return TRIAL_LOST;

	enum trial_outcome outcome = run_to_system_call(monitor, child);

	if (outcome == TRIAL_RETURNED)
		outcome = run_to_system_call(monitor, child);
	if (outcome != TRIAL_RETURNED)
		return outcome;
	if (status_read(child, &status, NULL) < 0 || registers_get(child, &registers) < 0)
		return TRIAL_LOST;
	/* The filter's signal is still pending here, so a SIGKILL gets in before the core dump. */
	if (status.pending & signal_bit(SIGSYS))
		return TRIAL_FATAL;
	registers_system_call(&registers, &made);
	call->result = made.result;
	return TRIAL_RETURNED;
}

/* kill() takes the same user or CAP_KILL, and PTRACE_KILL takes a stop on older kernels. */
void trial_end(struct monitor *monitor, pid_t child)
{
	struct report report;

	while (is_tracee(child) || reports_have(&monitor->reports, child)) {
		if (is_tracee(child)) {
			kill(child, SIGKILL);
			ptrace(PTRACE_KILL, child, NULL, NULL);
		}
		if (!run_take_report(monitor, child, &report) || report.kind == REPORT_GONE)
			return;
	}
}
