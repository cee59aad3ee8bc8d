#include "monitor/ptrace/reports.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/error.h"

int reports_open(struct reports *reports)
{
	static const int wanted[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT};
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		sigaddset(&signals, wanted[i]);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	reports->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return reports->signal_fd < 0 ? negative_errno(errno) : 0;
}

void reports_close(struct reports *reports)
{
	vec_free(&reports->backlog);
	vec_free(&reports->strays);
	close_fd(&reports->signal_fd);
}

/* ---- SIGCHLD ---- */

/* Other threads may have reported too, since a signal that is pending is not sent again. */
static void note_sender(struct reports *reports, pid_t tid)
{
	for (size_t i = 0; i < ARRAY_SIZE(reports->senders); i++)
		if (reports->senders[i] == tid)
			return;
	reports->senders[reports->next_sender++ % ARRAY_SIZE(reports->senders)] = tid;
}

void reports_read_signals(struct reports *reports)
{
	struct signalfd_siginfo signals[4];
	ssize_t size = read(reports->signal_fd, signals, sizeof(signals));

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(signals[0]); i++)
		if (signals[i].ssi_signo == SIGCHLD)
			note_sender(reports, (pid_t)signals[i].ssi_pid);
		else
			reports->ending_signal = (int)signals[i].ssi_signo;
	reports->may_have_more = true;
}

int poll_until(struct pollfd *fds, nfds_t count, uint64_t deadline)
{
	uint64_t now = deadline ? monotonic_ns() : 0, left = deadline > now ? deadline - now : 0;
	struct timespec timeout = {(time_t)(left / NS_PER_SECOND), (long)(left % NS_PER_SECOND)};

	return ppoll(fds, count, deadline ? &timeout : NULL, NULL);
}

bool reports_sleep(struct reports *reports, uint64_t deadline)
{
	if (poll_until(&(struct pollfd){reports->signal_fd, POLLIN, 0}, 1, deadline) == 0)
		return false;
	reports_read_signals(reports);
	return true;
}

/* ---- The kernel's reports ---- */

bool report_take(pid_t tid, struct report *out)
{
	int status = 0;
	pid_t reporter = waitpid(tid, &status, __WALL | WNOHANG);

	*out = wait_status_classify(reporter, status);
	return reporter > 0;
}

static bool look(pid_t tid, int flags, struct report *out)
{
	siginfo_t info = {0};

	waitid(tid == ANY_THREAD ? P_ALL : P_PID, (id_t)tid, &info,
	       WEXITED | WNOWAIT | __WALL | flags);
	*out = wait_status_classify(info.si_pid,
				    info.si_code == CLD_TRAPPED ? W_STOPCODE(info.si_status) : 0);
	return info.si_pid > 0;
}

bool report_peek(pid_t tid, struct report *out)
{
	return look(tid, WNOHANG, out);
}

bool report_await(struct report *out)
{
	return look(ANY_THREAD, 0, out);
}

bool is_tracee(pid_t tid)
{
	siginfo_t info;

	return waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* ---- Reports that wait ---- */

void reports_defer(struct reports *reports, struct report report)
{
	reports->out_of_memory |= !vec_push(&reports->backlog, report);
}

bool reports_have(const struct reports *reports, pid_t tid)
{
	vec_each(report, &reports->backlog)
		if (report->tid == tid)
			return true;
	return false;
}

bool reports_have_end(const struct reports *reports, pid_t tid)
{
	vec_each(report, &reports->backlog)
		if (report->tid == tid &&
		    (report->kind == REPORT_EXIT || report->kind == REPORT_GONE))
			return true;
	return false;
}

struct report reports_remove(struct reports *reports, size_t index)
{
	struct report *items = reports->backlog.items, removed = items[index];

	memmove(&items[index], &items[index + 1],
		(--reports->backlog.count - index) * sizeof(removed));
	return removed;
}

void reports_keep_stray(struct reports *reports, struct report report)
{
	reports->out_of_memory |= !vec_push(&reports->strays, report);
}

void reports_drop_stray(struct reports *reports, pid_t tid)
{
	vec_keep(stray, &reports->strays, stray->tid != tid);
}

void reports_claim_stray(struct reports *reports, pid_t tid)
{
	vec_each(stray, &reports->strays)
		if (stray->tid == tid)
			reports_defer(reports, *stray);
	reports_drop_stray(reports, tid);
}
