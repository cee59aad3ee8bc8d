#include "sdt-trace/signals.h"

#include <errno.h>
#include <sys/time.h>
#include <sys/wait.h>

/*
 * A stop request can come just before a write blocks, so SIGALRM repeats it until it is cancelled.
 */
#define REPEAT_MICROSECONDS 50000

volatile sig_atomic_t stop_requested;
volatile sig_atomic_t interrupt_count;
volatile sig_atomic_t last_interrupt;

static volatile sig_atomic_t must_pass_on_sigterm;
static bool sigint_was_ignored;
static struct sdtrace *volatile tracer_to_wake;

static void request_stop(int number)
{
	int saved = errno;

	if (number != SIGALRM) {
		interrupt_count++;
		last_interrupt = number;
	}
	if (number == SIGTERM)
		must_pass_on_sigterm = true;
	stop_requested = true;
	sdtrace_cancel_start(tracer_to_wake);
	sdtrace_wake(tracer_to_wake);
	errno = saved;
}

static void do_nothing(int number)
{
	(void)number;
}

/*
 * SA_RESTART is left out, so that a write to a stalled reader is interrupted and cannot keep the
 * target traced.
 */
static void handle(int number, void (*handler)(int))
{
	struct sigaction action = {.sa_handler = handler};

	sigfillset(&action.sa_mask);
	sigaction(number, &action, NULL);
}

static void handle_unless_ignored(int number, void (*handler)(int))
{
	struct sigaction old;

	if (sigaction(number, NULL, &old) == 0 && old.sa_handler != SIG_IGN)
		handle(number, handler);
}

static void change_mask(int how, int first, int second, sigset_t *old)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, first);
	sigaddset(&set, second);
	sigprocmask(how, &set, old);
}

void signals_heed_sigint(void)
{
	struct sigaction old;

	sigint_was_ignored = sigaction(SIGINT, NULL, &old) == 0 && old.sa_handler == SIG_IGN;
	handle(SIGINT, SIG_DFL);
}

void signals_restore_sigint(void)
{
	if (sigint_was_ignored)
		handle(SIGINT, SIG_IGN);
}

void signals_catch(struct sdtrace *tracer)
{
	tracer_to_wake = tracer;
	/* A script's & starts us with SIGINT ignored, but its kill -INT must still detach. */
	handle(SIGINT, request_stop);
	handle_unless_ignored(SIGTERM, request_stop);
	handle_unless_ignored(SIGHUP, request_stop);
	/* With these signals caught, the write fails instead, which ends tracing in good order. */
	handle_unless_ignored(SIGPIPE, do_nothing);
	handle_unless_ignored(SIGXFSZ, do_nothing);
	/* If SIGCHLD stayed ignored, the kernel would discard the command's status. */
	handle(SIGCHLD, SIG_DFL);
	handle(SIGALRM, request_stop);
	change_mask(SIG_UNBLOCK, SIGALRM, SIGALRM, NULL);
}

void signals_forget_tracer(void)
{
	tracer_to_wake = NULL;
}

void signals_stop_after(uint64_t duration)
{
	uint64_t microseconds = (duration + 999) / 1000;
	struct itimerval timer = {
		.it_value = {(time_t)(microseconds / 1000000),
			     (suseconds_t)(microseconds % 1000000)},
		.it_interval = {0, duration ? REPEAT_MICROSECONDS : 0},
	};

	setitimer(ITIMER_REAL, &timer, NULL);
}

bool signals_wait_for(pid_t child, int *wait_status)
{
	sigset_t open_mask;
	pid_t ended;

	/*
	 * Both signals stay blocked between looking and sleeping. Until the child is reaped, its
	 * pid names no other process.
	 */
	change_mask(SIG_BLOCK, SIGCHLD, SIGTERM, &open_mask);
	sigdelset(&open_mask, SIGCHLD);
	handle(SIGCHLD, do_nothing);
	while ((ended = waitpid(child, wait_status, WNOHANG)) == 0) {
		if (must_pass_on_sigterm)
			kill(child, SIGTERM);
		must_pass_on_sigterm = false;
		sigsuspend(&open_mask);
	}
	return ended == child;
}
