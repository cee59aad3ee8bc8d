/* Tail calls through pointers and the PLT. Build it with optimisation, and export its functions. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "journal.h"

typedef long function(long n);

static function *volatile next;
static jmp_buf escape;

PROBED long traced_pass_on(long n)
{
	ENTER();
	return next(n);
}

static NOINLINE long triple(long n)
{
	return 3 * n;
}

/* A chain of filters, as nginx has them. One in the middle has no probe. */
PROBED long traced_last(long n)
{
	ENTER();
	RETURN(n + 7);
}

static function *volatile after_middle = traced_last;

static NOINLINE long middle(long n)
{
	return after_middle(n + 100);
}

static void chain(void)
{
	next = middle;
	for (long n = 1; n <= 3; n++)
		note_return("traced_pass_on", n, traced_pass_on(n));
}

PROBED int traced_nap(long n)
{
	return usleep((useconds_t)n);
}

static void timed(void)
{
	for (int i = 0; i < 3; i++) {
		int64_t start = now_ns();

		CHECK(traced_nap(20000) == 0);
		say("%ld", (long)(now_ns() - start));
	}
}

PROBED int traced_around(long n)
{
	return traced_nap(n) + 1;
}

static void around(void)
{
	CHECK(traced_around(1) == 1);
}

static NOINLINE long leave_if_odd(long n)
{
	if (n % 2)
		longjmp(escape, 1);
	return n + 50;
}

/* As Lua's protected call: a longjmp leads to the very address that the callee returns to. */
static NOINLINE bool protect(function *callee, long n)
{
	static volatile bool returned;

	returned = n % 2 == 0;
	if (_setjmp(escape) == 0)
		callee(n);
	return returned;
}

static void jumps(void)
{
	function *volatile callees[] = {traced_pass_on, triple};

	next = leave_if_odd;
	for (long n = 0; n < 12; n++)
		if (protect(callees[n % 3 / 2], n) && n % 3 < 2)
			note_return("traced_pass_on", n, n + 50);
}

PROBED long traced_either(long n)
{
	ENTER();
	if (n % 2)
		return next(n);
	RETURN(n + 1);
}

/* The call after the longjmp has the frame of the one that it ended, and comes from elsewhere. */
static void retries(void)
{
	next = leave_if_odd;
	for (volatile long n = 1; n < 6; n += 2) {
		if (_setjmp(escape) == 0)
			CHECK(traced_either(n) < 0);
		else
			CHECK(traced_either(n + 1) == n + 2);
	}
}

/* It has no frame, so only the address that a jump goes to tells a case from a tail call. */
PROBED long traced_switch(long n)
{
	static const void *const volatile cases[] = {&&zero, &&one, &&onward};

	goto *cases[n];
zero:
	return 10;
one:
	return 21;
onward:
	return next(n);
}

static void switches(void)
{
	char line[16];

	next = triple;
	CHECK(traced_switch(0) == 10);
	CHECK(traced_switch(1) == 21);
	if (hear(line, sizeof(line)))
		CHECK(traced_switch(2) == 6);
}

static NOINLINE long split(long n)
{
	pid_t child = fork();

	if (child)
		CHECK(waitpid(child, NULL, 0) == child);
	return child ? n : 0;
}

static void forks(void)
{
	next = split;

	long value = traced_pass_on(1);

	note_return("traced_pass_on", 1, value);
	next = triple;
	note_return("traced_pass_on", value + 2, traced_pass_on(value + 2));
}

/* Hundreds of callers, which threads come to at once, each with a probed return just after. */
PROBED long traced_quiet(long n)
{
	return next(n);
}

PROBED long traced_in_handler(long n)
{
	return next(n);
}

#define CALLER(id)                                 \
	PROBED long caller_##id(long n)            \
	{                                          \
		return traced_quiet(n + (id)) + 1; \
	}
#define NAME(id) caller_##id,
#define TEN(X, id) \
	X(id##0) X(id##1) X(id##2) X(id##3) X(id##4) X(id##5) X(id##6) X(id##7) X(id##8) X(id##9)
#define HUNDRED(X, id) \
	TEN(X, id##0)  \
	TEN(X, id##1)  \
	TEN(X, id##2)  \
	TEN(X, id##3)  \
	TEN(X, id##4) TEN(X, id##5) TEN(X, id##6) TEN(X, id##7) TEN(X, id##8) TEN(X, id##9)

HUNDRED(CALLER, 1)
HUNDRED(CALLER, 2)

static function *const callers[] = {HUNDRED(NAME, 1) HUNDRED(NAME, 2)};

static void *call_all(void *first)
{
	long sum = 0;

	for (size_t i = 0; i < 3 * COUNT_OF(callers); i++)
		sum += callers[((size_t)first + i) % COUNT_OF(callers)]((long)i);
	say("%ld %zu %ld", thread_id(), 3 * COUNT_OF(callers), sum);
	return NULL;
}

/* While it waits for the monitor, the code that the signal has interrupted may be patched anew. */
static void call_from_handler(int signal)
{
	if (traced_in_handler(signal) != 3L * signal)
		abort();
}

static void crowd(void)
{
	pthread_t threads[4];

	next = triple;
	signal(SIGPROF, call_from_handler);
	setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
	for (size_t i = 0; i < COUNT_OF(threads); i++)
		CHECK(pthread_create(&threads[i], NULL, call_all, (void *)(i * i)) == 0);
	for (size_t i = 0; i < COUNT_OF(threads); i++)
		pthread_join(threads[i], NULL);
}

static void generated(void)
{
#ifdef __x86_64__
	static const uint8_t code[] = {0x50, 0xff, 0xd6, 0x59,
				       0xc3}; /* push; call *%rsi; pop; ret */
#else
	static const uint32_t code[] = {0xf81f0ffe, 0xd63f0020, 0xf84107fe, 0xd65f03c0};
#endif
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	next = triple;
	for (long n = 1; n <= 3; n++)
		CHECK(((long (*)(long, function *))page)(n, traced_quiet) == 3 * n);
	CHECK(traced_quiet(4) == 12);
}

/* Libraries that take one another's place, and so call from the same address. */
static void libraries(void)
{
	char path[4096];

	next = triple;
	for (long n = 1; hear(path, sizeof(path)); n++) {
		path[strcspn(path, "\n")] = 0;

		void *library = dlopen(path, RTLD_NOW);

		CHECK(library);
		note_return("traced_pass_on", n, ((function *)dlsym(library, "relay"))(n)-1);
		dlclose(library);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"around", around},	  {"chain", chain},	    {"timed", timed},
		{"jumps", jumps},	  {"forks", forks},	    {"crowd", crowd},
		{"generated", generated}, {"libraries", libraries}, {"retries", retries},
		{"switches", switches},
	};

	return run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);
}
