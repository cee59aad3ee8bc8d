#include "monitor/ptrace/ticker.h"

#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define TICK_SIGNAL SIGVTALRM

static void on_tick(int signal)
{
	(void)signal;
}

static bool create(struct ticker *ticker)
{
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};

	event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
	return sigaction(TICK_SIGNAL, &(struct sigaction){.sa_handler = on_tick}, NULL) == 0 &&
	       syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &ticker->id) == 0;
}

static bool set_interval(const struct ticker *ticker, uint64_t interval_ns)
{
	struct timespec interval = {0, (long)interval_ns};

	return syscall(SYS_timer_settime, ticker->id, 0, &(struct itimerspec){interval, interval},
		       NULL) == 0;
}

bool ticker_start(struct ticker *ticker, uint64_t interval_ns)
{
	ticker->exists = ticker->exists || create(ticker);
	return ticker->exists && set_interval(ticker, interval_ns);
}

void ticker_stop(const struct ticker *ticker)
{
	set_interval(ticker, 0);
}
