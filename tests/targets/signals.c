/* Signals that arrive in the middle of a hit, and signals that a tracer must pass on. */
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "target.h"

#define SIGNALS SCALED(1000)
#define CANCELLATIONS SCALED(100)
#define FORKS SCALED(100)
#define FINAL_HITS 100

MARKER(storm);
MARKER(after);

/* A hit that a handler never returns to is begun but not finished: it may have fired or not. */
static atomic_long begun, finished;
static volatile sig_atomic_t handled;
static sigjmp_buf way_out;

/* The three fields belong together, so a torn record shows. */
static NOINLINE void hit(void)
{
	static const char *const words[] = {"0", "1 and some more",
					    "2 and much more than the others"};
	long kind = begun++ % 3;

	FIRE(storm, kind, words[kind], ~kind);
	finished++;
}

/* Whatever came before must not have jammed the thread's ring. */
static void final_hits(void)
{
	for (int i = 0; i < FINAL_HITS; i++)
		FIRE(after, i);
}

/* One shot at a time, so that however slow a tracer makes signals, the program gets on. */
static void set_alarm(void)
{
	struct itimerval once = {.it_value.tv_usec = 5 + handled % 40};

	CHECK(setitimer(ITIMER_REAL, &once, NULL) == 0);
}

static void handle(int signal_number, void (*handler)(int, siginfo_t *, void *), int flags)
{
	struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};

	CHECK(sigaction(signal_number, &action, NULL) == 0);
}

static void hit_and_return(int signal_number UNUSED, siginfo_t *info UNUSED, void *context UNUSED)
{
	hit();
	handled++;
}

static void hit_and_leave(int signal_number UNUSED, siginfo_t *info UNUSED, void *context UNUSED)
{
	hit();
	handled++;
	siglongjmp(way_out, 1);
}

static void weather(void)
{
	sigsetjmp(way_out, 1);
	while (handled < SIGNALS) {
		int before = handled;

		set_alarm();
		while (handled == before)
			hit();
	}
}

static void storm(void)
{
	handle(SIGALRM, hit_and_return, 0);
	weather();
}

static void storm_on_alternate_stack(void)
{
	static char memory[64 << 10];
	stack_t stack = {.ss_sp = memory, .ss_size = sizeof(memory)};

	CHECK(sigaltstack(&stack, NULL) == 0);
	handle(SIGALRM, hit_and_return, SA_ONSTACK);
	weather();
}

static void storm_with_longjmp(void)
{
	handle(SIGALRM, hit_and_leave, 0);
	weather();
}

static volatile sig_atomic_t is_child;

/* The child returns into the middle of its parent's hit, whose record is not its own to finish. */
static void fork_and_return(int signal_number UNUSED, siginfo_t *info UNUSED, void *context UNUSED)
{
	int status;
	pid_t child = fork();

	is_child = child == 0;
	if (!is_child)
		CHECK(waitpid(child, &status, 0) == child && status == 0);
	handled++;
}

static void storm_with_fork(void)
{
	handle(SIGALRM, fork_and_return, 0);
	for (int i = 0; i < FORKS; i++) {
		set_alarm();
		while (handled == i)
			hit();
		if (is_child)
			_exit(0);
	}
	/* Each child may have completed a hit of its own. */
	begun += FORKS;
}

static void hit_for_ever(void)
{
	for (;;)
		hit();
}

static void clean_up(void *cleaned)
{
	hit();
	*(bool *)cleaned = true;
}

/* Built with -fexceptions, the clean-up runs only if the unwinder finds its way to this frame. */
static void *victim(void *cleaned)
{
	void (*volatile opaque)(void) = hit_for_ever;

	pthread_cleanup_push(clean_up, cleaned);
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL); /* NOLINT: that is the test */
	opaque();
	pthread_cleanup_pop(0);
	return NULL;
}

static void cancellation(void)
{
	for (int i = 0; i < CANCELLATIONS; i++) {
		long goal = finished + 10;
		bool cleaned = false;
		pthread_t thread;
		void *result;

		CHECK(pthread_create(&thread, NULL, victim, &cleaned) == 0);
		while (finished < goal)
			usleep(20);
		CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
		CHECK(result == PTHREAD_CANCELED && cleaned);
	}
}

static void expect_in_order(int signal_number UNUSED, siginfo_t *info, void *context UNUSED)
{
	CHECK(info->si_code == SI_QUEUE && info->si_pid == getpid());
	CHECK(info->si_value.sival_int == handled);
	handled++;
}

static void *send_queued(void *argument UNUSED)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	for (int i = 0; i < SIGNALS; i++) {
		while (sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = i}) != 0)
			CHECK(errno == EAGAIN);
	}
	return NULL;
}

/* Real-time signals are never merged, so each one must arrive, in order and with its value. */
static void queued(void)
{
	pthread_t sender;

	handle(SIGRTMIN, expect_in_order, 0);
	CHECK(pthread_create(&sender, NULL, send_queued, NULL) == 0);
	while (handled < SIGNALS)
		hit();
	CHECK(pthread_join(sender, NULL) == 0);
}

static void count_trap(int signal_number UNUSED, siginfo_t *info UNUSED, void *context UNUSED)
{
#ifdef __aarch64__
	if (info->si_code > 0)
		((ucontext_t *)context)->uc_mcontext.pc += 4;
#endif
	handled++;
}

static void own_traps(void)
{
	handle(SIGTRAP, count_trap, 0);
	for (int i = 0; i < 50; i++) {
		hit();
#ifdef __aarch64__
		__asm__ volatile("brk #0" ::: "memory");
#else
		__asm__ volatile("int3" ::: "memory");
#endif
		CHECK(raise(SIGTRAP) == 0);
		CHECK(handled == 2 * (i + 1));
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"storm", storm},
		{"alternate-stack", storm_on_alternate_stack},
		{"longjmp", storm_with_longjmp},
		{"fork", storm_with_fork},
		{"cancellation", cancellation},
		{"queued", queued},
		{"own-traps", own_traps},
	};
	int status = run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);

	final_hits();
	say("%ld %ld %d", (long)begun, (long)finished, FINAL_HITS);
	return status;
}
