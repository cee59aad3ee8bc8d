/* Calls whose entries and returns do not simply alternate. The probed functions are traced_*. */
#include <pthread.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "journal.h"

#define COROUTINES 3
#define STACK_SIZE 65536
#define TURNS 4
#define BURST 2000

/* `n` is the call's place in a binary tree. */
PROBED long traced_tree(long n)
{
	ENTER();
	if (n >= 16)
		RETURN(-n);

	long left = traced_tree(2 * n);

	RETURN(3 * left - traced_tree(2 * n + 1));
}

static void recursion(void)
{
	traced_tree(1);
}

static PROBED __attribute__((cold)) long complain(long n)
{
	return n * n;
}

/* gcc moves both unlikely paths to a cold part. One comes back, and one returns from there. */
PROBED long traced_split(long n)
{
	long value = n;

	ENTER();
	if (n % 3 == 1)
		value += complain(n);
	if (n % 3 == 2) {
		value = complain(n) + 1;
		RETURN(value);
	}
	RETURN(value + 1000);
}

static void cold(void)
{
	for (long n = 0; n < 6; n++)
		traced_split(n);
}

static void nap(void)
{
	CHECK(usleep(1000) == 0);
}

static int64_t began, ended;

PROBED long second_half(long n)
{
	nap();
	ended = now_ns();
	return n + 1;
}

PROBED long traced_first_half(long n)
{
	began = now_ns();
	nap();
	return second_half(2 * n);
}

static void timed(void)
{
	int64_t before = now_ns();
	long value = traced_first_half(21);

	say("%ld %ld %ld", value, ended - began, now_ns() - before);
}

static struct coroutine {
	ucontext_t own, resumer;
	char stack[STACK_SIZE];
} coroutines[COROUTINES];

PROBED long traced_yield(long n)
{
	struct coroutine *self = &coroutines[n % COROUTINES];

	ENTER();
	CHECK(swapcontext(&self->own, &self->resumer) == 0);
	RETURN(n + 100);
}

PROBED long traced_coroutine(long n)
{
	long sum = 0;

	ENTER();
	for (long turn = 1; turn < TURNS; turn++)
		sum += traced_yield(turn * COROUTINES + n);
	RETURN(sum);
}

static void *resume_all(void *unused)
{
	for (int i = 0; i < COROUTINES; i++)
		CHECK(swapcontext(&coroutines[i].resumer, &coroutines[i].own) == 0);
	return unused;
}

static void make_coroutines(void)
{
	for (long i = 0; i < COROUTINES; i++) {
		struct coroutine *one = &coroutines[i];

		CHECK(getcontext(&one->own) == 0);
		one->own.uc_stack = (stack_t){.ss_sp = one->stack, .ss_size = STACK_SIZE};
		one->own.uc_link = &one->resumer;
		makecontext(&one->own, (void (*)(void))traced_coroutine, 1, i);
	}
}

static void in_one_thread(void)
{
	make_coroutines();
	for (int turn = 0; turn < TURNS; turn++)
		resume_all(NULL);
}

static void between_threads(void)
{
	pthread_t thread;

	make_coroutines();
	for (int turn = 0; turn < TURNS; turn++)
		CHECK(!pthread_create(&thread, NULL, resume_all, NULL) &&
		      !pthread_join(thread, NULL));
}

PROBED long traced_fork(long n)
{
	ENTER();
	if (n)
		RETURN(traced_fork(n - 1));
	RETURN(fork());
}

static void forking(void)
{
	int status;

	if (traced_fork(2))
		CHECK(wait(&status) > 0 && status == 0);
}

/* An even call waits for a line. On "burst" it then makes more calls than a small ring holds. */
PROBED long traced_wait(long n)
{
	char line[16];

	if (n < 0)
		return 0;
	ENTER();
	if (n % 2 == 0 && hear(line, sizeof(line)) && strcmp(line, "burst") == 0)
		for (long i = 1; i <= BURST; i++)
			traced_wait(-i);
	RETURN(n + 100);
}

static void waiting(void)
{
	allow_tracers();
	for (long n = 0; n < 6; n++) {
		say("call %ld after %ld", n, now_ns());
		traced_wait(n);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"recursion", recursion},
		{"cold", cold},
		{"timed", timed},
		{"coroutines", in_one_thread},
		{"migrating", between_threads},
		{"fork", forking},
		{"waiting", waiting},
	};

	return run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);
}
