/*
 * A target that is to outlive its tracer. Its threads call mix() under all that a breakpoint's trap
 * could meet, and check each result, their own SIGTRAP action and their own masks.
 *
 * It says "ready", answers each line with "done" once every thread has done more, and at the end of
 * its input says a checksum. With the argument "plain" it blocks SIGTRAP, but makes no other use of
 * that signal.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "survivors/mix.h"

#define CHILD "child"

/* Under emulation the threads rest as much longer as counts are cut down. */
#define SLOWEST 1000

static bool is_plain;

static void just_compute(void)
{
	compute();
}

/* ---- Masks ---- */

static void assert_mask(bool has_trap, bool has_others)
{
	sigset_t now;

	CHECK(pthread_sigmask(SIG_BLOCK, NULL, &now) == 0);
	CHECK(sigismember(&now, SIGINT) == has_others);
	CHECK(is_plain || (sigismember(&now, SIGTRAP) == has_trap &&
			   sigismember(&now, SIGSTKFLT) == has_others));
}

static void block(bool everything, sigset_t *before)
{
	sigset_t set;

	(everything ? sigfillset : sigemptyset)(&set);
	sigaddset(&set, SIGTRAP);
	CHECK(pthread_sigmask(SIG_BLOCK, &set, before) == 0);
}

static void compute_blocked(void)
{
	static _Thread_local bool has_blocked;

	if (!has_blocked)
		block(true, NULL);
	has_blocked = true;
	compute();
	assert_mask(true, true);
}

static void block_now_and_then(void)
{
	for (int everything = 0; everything < 2; everything++) {
		sigset_t before;

		block(everything, &before);
		compute();
		assert_mask(true, everything);
		CHECK(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);
		assert_mask(false, false);
	}
}

/* ---- Actions ---- */

static volatile int traps;

static void on_trap(int number, siginfo_t *info, void *context)
{
	sigset_t now;

	CHECK(number == SIGTRAP && info->si_code == SI_TKILL && context);
	CHECK(pthread_sigmask(SIG_BLOCK, NULL, &now) == 0);
	CHECK(sigismember(&now, SIGUSR2) && !sigismember(&now, SIGUSR1));
	traps++;
}

static void swap_action(void *expected, void *next, int flags)
{
	struct sigaction action = {.sa_sigaction = next, .sa_flags = flags}, old;

	sigaddset(&action.sa_mask, SIGUSR2);
	CHECK(sigaction(SIGTRAP, &action, &old) == 0 && (void *)old.sa_sigaction == expected);
	CHECK(sigaction(SIGTRAP, NULL, &old) == 0 && (void *)old.sa_sigaction == next);
	CHECK((old.sa_flags & (SA_SIGINFO | SA_RESETHAND | SA_ONSTACK | SA_RESTART)) == flags);
	compute();
}

static void change_actions(void)
{
	int before = traps;

	if (is_plain)
		return;
	swap_action(SIG_DFL, on_trap, SA_SIGINFO);
	raise(SIGTRAP);
	swap_action(on_trap, SIG_IGN, 0);
	raise(SIGTRAP);
	swap_action(SIG_IGN, on_trap, SA_SIGINFO | (int)SA_RESETHAND);
	raise(SIGTRAP);
	CHECK(traps == before + 2);
	compute();
}

/* ---- Other signals, and children ---- */

static void on_alarm(int number UNUSED)
{
	compute();
	assert_mask(true, true);
}

static void compute_under_signals(void)
{
	static timer_t timer;
	static bool has_timer;
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM};

	event._sigev_un._tid = (pid_t)thread_id();
	if (!has_timer)
		CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
	has_timer = true;
	CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 50000}, NULL) == 0);
	compute();
}

static void make_children(void)
{
	static int turn;
	bool execs = ++turn % 2;
	pid_t child = fork();
	int status;

	if (child == 0) {
		compute();
		if (execs)
			execl("/proc/self/exe", "survivor", CHILD, NULL);
		_exit(execs);
	}
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* ---- Threads ---- */

static struct worker {
	void (*step)(void);
	useconds_t rest;
	bool is_born_blocked;
	atomic_long steps;
	pthread_t thread;
} workers[] = {
	{just_compute, 200},	    {compute_blocked, 500}, {compute_blocked, 500, true},
	{block_now_and_then, 1000}, {change_actions, 2000}, {compute_under_signals, 500},
	{make_children, 10000},
};

static atomic_bool is_ending;

static void *work(void *argument)
{
	struct worker *worker = argument;

	for (; !is_ending; worker->steps++) {
		worker->step();
		usleep(worker->rest * (SLOWEST / SCALED(SLOWEST)));
	}
	return NULL;
}

static void await_progress(void)
{
	for (struct worker *worker = workers; worker < workers + COUNT_OF(workers); worker++)
		for (long goal = worker->steps + 2; worker->steps < goal;)
			usleep(500);
}

int main(int argc, char **argv)
{
	struct sigaction alarm_action = {.sa_handler = on_alarm};
	char line[32];

	if (argc == 2 && strcmp(argv[1], CHILD) == 0)
		return compute() == 0;
	is_plain = argc == 2 && strcmp(argv[1], "plain") == 0;
	allow_tracers();
	sigfillset(&alarm_action.sa_mask);
	CHECK(sigaction(SIGALRM, &alarm_action, NULL) == 0);
	for (struct worker *worker = workers; worker < workers + COUNT_OF(workers); worker++) {
		sigset_t before;

		if (worker->is_born_blocked)
			block(true, &before);
		CHECK(pthread_create(&worker->thread, NULL, work, worker) == 0);
		if (worker->is_born_blocked)
			CHECK(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);
	}
	say("ready");
	while (hear(line, sizeof(line))) {
		await_progress();
		say("done");
	}
	is_ending = true;
	for (struct worker *worker = workers; worker < workers + COUNT_OF(workers); worker++)
		CHECK(pthread_join(worker->thread, NULL) == 0);
	say("checksum %lu", (unsigned long)compute());
	return 0;
}
