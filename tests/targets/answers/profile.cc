// Functions that time their own work. At the end it prints each one's calls and nanoseconds.
#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <pthread.h>
#include <semaphore.h>
#include <stdexcept>
#include <ucontext.h>
#include <unistd.h>

#define PROFILED extern "C" __attribute__((noipa))
#define INLINE static inline __attribute__((always_inline))

struct account {
	const char *name;
	long calls;
	int64_t self;
};

static account accounts[32];
static pthread_mutex_t accounts_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile long sink;
static jmp_buf landing;
static ucontext_t main_context, job_context;

INLINE int64_t now()
{
	timespec time{};

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

INLINE void book(const char *name, long calls, long microseconds)
{
	int64_t start = now(), end;

	while ((end = now()) < start + microseconds * 1000)
		continue;
	pthread_mutex_lock(&accounts_lock);

	account *entry = accounts;

	while (entry->name && strcmp(entry->name, name) != 0)
		entry++;
	*entry = {name, entry->calls + calls, entry->self + end - start};
	pthread_mutex_unlock(&accounts_lock);
}

#define BEGIN(microseconds) book(__func__, 1, microseconds)
#define WORK(microseconds) book(__func__, 0, microseconds)

PROFILED long p_leaf(long value)
{
	BEGIN(300);
	return value + 1;
}

PROFILED long p_recurse(long depth)
{
	BEGIN(500);
	if (depth)
		sink = p_recurse(depth - 1) + p_leaf(depth);
	WORK(200);
	return depth;
}

PROFILED long p_pong(long left);

// These two and the next leave by tail calls.
PROFILED long p_ping(long left)
{
	BEGIN(400);
	return left ? p_pong(left - 1) : p_leaf(0);
}

PROFILED long p_pong(long left)
{
	BEGIN(600);
	return p_ping(left);
}

PROFILED long p_dispatch(long (*function)(long))
{
	BEGIN(700);
	return function(0);
}

PROFILED void p_throw(long depth)
{
	BEGIN(2000);
	if (!depth)
		throw std::runtime_error("up");
	p_throw(depth - 1);
	sink = depth;
}

// Its frame puts its callees far from its caller.
PROFILED void p_roomy()
{
	volatile char room[20000];

	BEGIN(1000);
	room[0] = 0;
	p_throw(2);
	sink = room[0] != 0;
}

PROFILED void p_catch()
{
	BEGIN(100);
	try {
		p_roomy();
	} catch (const std::exception &) {
		WORK(4000);
	}
	sink = 0;
}

PROFILED void p_jump()
{
	BEGIN(2000);
	longjmp(landing, 1);
}

PROFILED void p_land()
{
	BEGIN(100);
	if (!setjmp(landing))
		p_jump();
	WORK(3000);
}

PROFILED void p_job()
{
	BEGIN(2000);
	swapcontext(&job_context, &main_context);
	WORK(1000);
	sink = p_leaf(0);
}

PROFILED void p_schedule()
{
	static char stack[1 << 18];

	BEGIN(100);
	getcontext(&job_context);
	job_context.uc_stack = {stack, 0, sizeof(stack)};
	job_context.uc_link = &main_context;
	makecontext(&job_context, p_job, 0);
	swapcontext(&main_context, &job_context);
	WORK(3000);
	swapcontext(&main_context, &job_context);
	sink = p_leaf(0);
}

PROFILED void *p_quit(void * /* unused */)
{
	BEGIN(1000);
	pthread_exit(nullptr);
}

PROFILED void *p_block(void *began)
{
	BEGIN(1000);
	sem_post(static_cast<sem_t *>(began));
	for (;;)
		pause();
}

PROFILED void p_cancel()
{
	pthread_t thread;
	sem_t began;

	BEGIN(0);
	sem_init(&began, 0, 0);
	pthread_create(&thread, nullptr, p_block, &began);
	sem_wait(&began);
	pthread_cancel(thread);
	pthread_join(thread, nullptr);
	WORK(3000);
}

PROFILED void p_empty()
{
	asm volatile("");
}

PROFILED void p_flood(long count)
{
	BEGIN(0);
	for (long i = 0; i < count; i++)
		p_empty();
	book("p_empty", count, 0);
}

INLINE void run(const char *what)
{
	pthread_t thread;

	if (!strcmp(what, "recursion")) {
		sink = p_recurse(5);
	} else if (!strcmp(what, "tails")) {
		sink = p_ping(3);
	} else if (!strcmp(what, "pointer")) {
		sink = p_dispatch(p_leaf);
	} else if (!strcmp(what, "exception")) {
		p_catch();
	} else if (!strcmp(what, "longjmp")) {
		p_land();
	} else if (!strcmp(what, "coroutine")) {
		p_schedule();
	} else if (!strcmp(what, "thread")) {
		pthread_create(&thread, nullptr, p_quit, nullptr);
		pthread_join(thread, nullptr);
	} else if (!strcmp(what, "cancel")) {
		p_cancel();
	} else {
		p_flood(strtol(what, nullptr, 10));
	}
}

PROFILED void p_root(int count, char **words)
{
	BEGIN(100);
	for (int i = 0; i < count; i++) {
		run(words[i]);
		WORK(1500);
	}
}

int main(int argc, char **argv)
{
	int64_t start = now();

	p_root(argc - 1, argv + 1);

	int64_t whole = now() - start;

	sink = p_leaf(0);
	for (const account *entry = accounts; entry->name; entry++)
		printf("%s %ld %ld\n", entry->name, entry->calls, (long)entry->self);
	printf("whole 1 %ld\n", (long)whole);
	return 0;
}
