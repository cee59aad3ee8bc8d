#include "monitor/ptrace/seize.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/time.h>

#include "monitor/ptrace/run.h"

#define TRACE_OPTIONS                                                                             \
	(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | \
	 PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)

#define PATIENCE_US 10000

/* This is only set around the system call, so the handler interrupts none of our code. */
static struct monitor *volatile seizing;

/* The kernel restarts the call after any handler, so the work has to be done in here. */
static void on_alarm(int signal)
{
	int code = errno;

	(void)signal;
	if (seizing)
		run_reap_dying(seizing);
	errno = code;
}

static void set_alarm(suseconds_t interval_us)
{
	setitimer(ITIMER_REAL, &(struct itimerval){{0, interval_us}, {0, interval_us}}, NULL);
}

static int try_once(struct monitor *monitor, pid_t tid)
{
	seizing = monitor;

	long result = ptrace(PTRACE_SEIZE, tid, NULL, as_pointer(TRACE_OPTIONS));

	seizing = NULL;
	return result < 0 ? negative_errno(errno) : 0;
}

int seize_thread(struct monitor *monitor, pid_t tid)
{
	struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_RESTART};

	if (sigaction(SIGALRM, &action, NULL) == 0)
		set_alarm(PATIENCE_US);

	int result = try_once(monitor, tid);

	/* The id may have passed from a leader to the thread whose exec has ended that one. */
	if (result == -EPERM)
		result = try_once(monitor, tid);
	set_alarm(0);
	return result;
}

void seize_skip_exit_stop(pid_t tid)
{
	ptrace(PTRACE_SETOPTIONS, tid, NULL, as_pointer(TRACE_OPTIONS ^ PTRACE_O_TRACEEXIT));
}
