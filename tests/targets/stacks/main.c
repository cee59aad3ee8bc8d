/* Fires test:here under many kinds of stack, and says what backtrace() finds at each. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "target.h"

#ifdef __GLIBC__
#include <execinfo.h>
#else
#define backtrace(addresses, most) 0
#endif

#define KEEP_FRAME() __asm__ volatile("" ::: "memory") /* after a call, against a tail call */
#define APART __attribute__((noipa))
#define PAGE ((size_t)4096)
#define CROWD 320 /* more than there are large rings */

MARKER(here);

static sigjmp_buf escape;
static pthread_barrier_t barrier;

static APART void fire(long id)
{
	FIRE(here, id);
}

static APART void report(long id)
{
	void *addresses[24];
	char text[400] = "";
	int count = backtrace(addresses, COUNT_OF(addresses));

	for (int i = 1; i < count; i++)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "\t%p", addresses[i]);
	say("truth\t%ld%s", id, text);
	FIRE(here, id);
}

/* ---- Frames of many shapes ---- */

static inline __attribute__((always_inline)) void inner_inline(long id)
{
	report(id);
	KEEP_FRAME();
}

static inline __attribute__((always_inline)) void outer_inline(long id)
{
	inner_inline(id);
	KEEP_FRAME();
}

static int compare(const void *a, UNUSED const void *b)
{
	outer_inline(*(const long *)a);
	return 0;
}

/* Its frame address is an expression, and found through a register that its callees save. */
static APART void realigned(size_t size, long b, long c, long d, long e, long f, long on_stack)
{
	long pair[2] __attribute__((aligned(128))) = {on_stack + b + c + d + e + f, on_stack};
	char *room = __builtin_alloca(size);

	__asm__ volatile("" : : "r"(room) : "memory");
	qsort(pair, 2, sizeof(pair[0]), compare);
	KEEP_FRAME();
}

static APART _Noreturn void leave(void)
{
	report(2);
	_exit(0);
}

/* The return address lies past its end. */
static APART void ends_in_call(void)
{
	leave();
}

static void shapes(void)
{
	for (volatile int i = 0; i < 2; i++)
		realigned(100, 0, 0, 0, 0, 0, 1);
	ends_in_call();
	KEEP_FRAME();
}

static APART long subject(long id)
{
	long first = number("1");

#ifdef __x86_64__
	__asm__ volatile("" ::: "rbp"); /* so that it is saved, and popped */
#endif
	return id + first + number("2");
}

static APART void keeps_frame_pointer(size_t size)
{
	char *room = __builtin_alloca(size);

	__asm__ volatile("" : : "r"(room), "r"(subject(1)) : "memory");
}

static void instructions(void)
{
	keeps_frame_pointer(64);
	KEEP_FRAME();
}

static APART void recurse(int depth) /* NOLINT(misc-no-recursion) */
{
	if (depth)
		recurse(depth - 1);
	else
		fire(1);
	KEEP_FRAME();
}

static void deep(void)
{
	recurse(500);
	recurse(20000);
	KEEP_FRAME();
}

/* ---- Threads ---- */

static void *worker(void *id)
{
	report((long)id);
	pthread_barrier_wait(&barrier);
	return NULL;
}

static void threads(void)
{
	static pthread_t all[CROWD];

	pthread_barrier_init(&barrier, NULL, CROWD);
	for (long i = 0; i < CROWD; i++) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		CHECK(pthread_create(&all[i], NULL, worker, (void *)i) == 0);
	for (long i = 0; i < CROWD; i++)
		pthread_join(all[i], NULL);
}

/* ---- Signals, and other stacks ---- */

static void handler(int signal)
{
	static long id;

	report(++id);
	if (signal != SIGUSR2)
		siglongjmp(escape, 1);
}

static void handle(int flags)
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = flags};

	sigfillset(&action.sa_mask);
	CHECK(sigaction(SIGUSR2, &action, NULL) == 0 && sigaction(SIGSEGV, &action, NULL) == 0);
}

/* Faults at its first instruction, so the one before belongs to another function. */
static APART void store(volatile int *place)
{
	*place = 0; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static APART void signals(void)
{
	static struct timespec *volatile wild = (void *)8;

	handle(0);
	raise(SIGUSR2);
	if (!sigsetjmp(escape, 1))
		store(NULL);
	if (!sigsetjmp(escape, 1))
		clock_gettime(CLOCK_MONOTONIC_COARSE, wild); /* faults in the vDSO */
	KEEP_FRAME();
}

/* With a page that cannot be read just above. */
static stack_t fenced_stack(size_t pages)
{
	char *start = mmap(NULL, (pages + 1) * PAGE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(start != MAP_FAILED && mprotect(start + pages * PAGE, PAGE, PROT_NONE) == 0);
	return (stack_t){.ss_sp = start, .ss_size = pages * PAGE};
}

static void alternate(void)
{
	stack_t stack = fenced_stack(16);

	CHECK(sigaltstack(&stack, NULL) == 0);
	handle(SA_ONSTACK);
	/* The second fault is fatal if the first hit has cost the program its handler. */
	for (volatile int i = 0; i < 2; i++)
		if (!sigsetjmp(escape, 1))
			store(NULL);
}

#ifdef __GLIBC__
static void run_on(stack_t stack, void (*function)(void))
{
	ucontext_t back, there;

	getcontext(&there);
	there.uc_stack = stack;
	there.uc_link = &back;
	makecontext(&there, function, 0);
	CHECK(swapcontext(&back, &there) == 0);
}

static APART void spacious(void)
{
	char room[2 * PAGE];

	fire(1);
	__asm__ volatile("" : : "r"(room) : "memory");
}

static void *switch_stacks(UNUSED void *nothing)
{
	sigset_t all;

	/* A fault would now cost the program its handler. */
	sigfillset(&all);
	sigdelset(&all, SIGTRAP);
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	for (volatile int i = 0; i < 2; i++) {
		fire(0);
		spacious();
		run_on(fenced_stack(16), spacious);
	}
	return NULL;
}

static void coroutine(void)
{
	struct sigaction action;
	pthread_t thread;

	handle(0);
	CHECK(pthread_create(&thread, NULL, switch_stacks, NULL) == 0);
	pthread_join(thread, NULL);
	CHECK(sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_handler == handler);
}
#endif

/* ---- Files and processes that come and go ---- */

static const char *setting(const char *name)
{
	const char *value = getenv(name);

	return value ? value : "";
}

static void call_plugin(const char *path, long id)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*enter)(void (*)(long), long);

	CHECK(library);
	*(void **)&enter = dlsym(library, "plugin_enter");
	enter(report, id);
	CHECK(dlclose(library) == 0);
}

static void plugins(void)
{
	for (long i = 0; i < 20; i++)
		call_plugin(i % 2 ? setting("SECOND") : setting("FIRST"), i);
}

static void wait_for_host(void)
{
	sigset_t set;
	int signal;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	CHECK(sigwait(&set, &signal) == 0);
}

/* The host has both files open once it has seen their hits. */
static void spoiled(void)
{
	call_plugin(setting("FIRST"), 1);
	wait_for_host();
	call_plugin(setting("SECOND"), 2);
	wait_for_host();
	CHECK(unlink(setting("FIRST")) == 0 && truncate(setting("SECOND"), 0) == 0);
}

static void attached(void)
{
	allow_tracers();
	say("ready");
	wait_for_host();
	report(1);
	KEEP_FRAME();
}

static void reap(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void after_exec(void)
{
	report(4);
	KEEP_FRAME();
}

static void family(void)
{
	report(1);

	pid_t child = fork();

	if (child == 0) {
		report(2);
		_exit(0);
	}
	reap(child);
	child = vfork(); /* NOLINT: the point is a child in its parent's memory */
	if (child == 0) {
		report(3); /* NOLINT */
		_exit(0);
	}
	reap(child);
	execl(setting("NEXT"), "next", "after_exec", NULL);
	CHECK(false);
}

#include "unusual.h"

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"shapes", shapes},	  {"instructions", instructions}, {"deep", deep},
		{"threads", threads},	  {"signals", signals},		  {"alternate", alternate},
		{"plugins", plugins},	  {"spoiled", spoiled},		  {"attached", attached},
		{"family", family},	  {"after_exec", after_exec},	  {"generated", generated},
		{"garbage", garbage},
#ifdef __GLIBC__
		{"coroutine", coroutine},
#endif
#ifdef __x86_64__
		{"backwards", backwards},
#endif
	};
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);
}
