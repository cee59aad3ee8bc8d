/* Ways with waits that a tracer could upset. Each scenario starts at a line of input. */
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "target.h"

#define BRIEF_MS 150L
#define CHILDREN SCALED(2000)
#define BATCH 4

MARKER(done);

static struct epoll_event event;
static jmp_buf escape;
static volatile int interruptions, ticks, cleanups;

static void on_alarm(UNUSED int number)
{
	longjmp(escape, 1);
}

/* The second wait is the first system call after the handler. */
static void leave_by_longjmp(void)
{
	int epoll = epoll_create1(0);

	signal(SIGALRM, on_alarm);
	if (!setjmp(escape)) {
		setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = BRIEF_MS * 500},
			  NULL);
		for (;;)
			epoll_wait(epoll, &event, 1, BRIEF_MS);
	}

	int64_t start = now_ns();

	CHECK(epoll_wait(epoll, &event, 1, 2 * BRIEF_MS) == 0);
	CHECK(now_ns() - start >= 2 * BRIEF_MS * 1000000);
}

static NOINLINE void tick(void)
{
	ticks++;
}

/* The compiler keeps the timeout's address in its register, even across the call of tick(). */
static void wait_inline(void)
{
	const struct timespec brief = {.tv_nsec = BRIEF_MS * 1000000};
	const uint64_t no_signals = 0;
	int64_t start = now_ns();

	say("waiting");
	for (int i = 0; i < 6; i++) {
#ifdef __x86_64__
		register long size __asm__("r10") = sizeof(no_signals);
		long result = SYS_rt_sigtimedwait;

		__asm__ volatile("syscall"
				 : "+a"(result)
				 : "D"(&no_signals), "S"(0), "d"(&brief), "r"(size)
				 : "rcx", "r11", "memory");
#else
		syscall(SYS_rt_sigtimedwait, &no_signals, NULL, &brief, sizeof(no_signals));
#endif
		tick();
	}
	CHECK(now_ns() - start >= 6 * BRIEF_MS * 1000000);
}

static void *wait_for_ever(UNUSED void *unused)
{
	for (int epoll = epoll_create1(0);; interruptions++)
		epoll_wait(epoll, &event, 1, -1);
}

/* Children exit while their parent is stopped for the next fork, so the other thread is woken. */
static void fork_beside_a_wait(void)
{
	pthread_t waiter;

	CHECK(pthread_create(&waiter, NULL, wait_for_ever, NULL) == 0);
	for (int i = 1; i <= CHILDREN; i++) {
		if (fork() == 0)
			_exit(0);
		while (i % BATCH == 0 && wait(NULL) > 0)
			continue;
	}
	CHECK(interruptions == 0);
}

static void clean_up(UNUSED void *unused)
{
	cleanups++;
}

static void *pass_bytes(void *ends)
{
	const int *fds = ends;
	char byte = 0;

	pthread_cleanup_push(clean_up, NULL);
	while (write(fds[1], &byte, 1) == 1 && read(fds[0], &byte, 1) == 1)
		ticks++;
	pthread_cleanup_pop(0);
	return NULL;
}

/* Some of the signals arrive in a hook, just before the call that libc cancels. */
static void cancel_busy_threads(void)
{
	for (int i = 1; i <= CHILDREN; i++) {
		pthread_t thread;
		void *result;
		int fds[2];

		ticks = 0;
		CHECK(pipe(fds) == 0 && pthread_create(&thread, NULL, pass_bytes, fds) == 0);
		while (!ticks)
			sched_yield();
		CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
		CHECK(result == PTHREAD_CANCELED && cleanups == i);
		close(fds[0]);
		close(fds[1]);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"longjmp", leave_by_longjmp},
		{"inline", wait_inline},
		{"forks", fork_beside_a_wait},
		{"cancel", cancel_busy_threads},
	};
	char line[16];

	allow_tracers();
	say("ready");
	CHECK(hear(line, sizeof(line)));

	int status = run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);

	FIRE(done);
	return status;
}
