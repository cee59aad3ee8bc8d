/*
 * Fires test:read with pointers that fault, while SIGSEGV, SIGBUS and SIGTRAP are blocked or
 * ignored, and checks after each hit that its handlers and its mask are as it left them.
 */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "target.h"

#define ROUNDS 40
#define WORKERS 3
#define PAGE 65536

MARKER(read);

static const int faults[] = {SIGSEGV, SIGBUS, SIGTRAP};
static char *guard;
static volatile int traps, workers_done;
static bool has_company;

static void on_fault(int number)
{
	if (number == SIGTRAP)
		traps++;
	else
		mprotect(guard, PAGE, PROT_READ | PROT_WRITE);
}

static void on_fault_too(int number)
{
	on_fault(number);
}

static void set_handlers(void (*handler)(int))
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};

	sigaddset(&action.sa_mask, SIGUSR1);
	for (size_t i = 0; i < COUNT_OF(faults); i++)
		CHECK(sigaction(faults[i], &action, NULL) == 0);
}

static void check_handlers(void (*handler)(int))
{
	struct sigaction now;

	for (size_t i = 0; i < COUNT_OF(faults); i++)
		CHECK(sigaction(faults[i], NULL, &now) == 0 && now.sa_handler == handler &&
		      (handler == SIG_IGN || handler == SIG_DFL ||
		       (now.sa_flags & SA_ONSTACK && sigismember(&now.sa_mask, SIGUSR1))));
}

static void fire(const char *text)
{
	sigset_t before = {0}, after = {0};

	pthread_sigmask(SIG_BLOCK, NULL, &before);
	FIRE(read, text);
	pthread_sigmask(SIG_BLOCK, NULL, &after);
	CHECK(memcmp(&before, &after, sizeof(before)) == 0);
}

/* Two hits with a good string, and three that fault: two of them in a page that was just good. */
static void fire_each_kind(void)
{
	int file = memfd_create("shrinks", 0);

	CHECK(ftruncate(file, PAGE) == 0);

	char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	memcpy(page, "good", sizeof("good"));
	fire(page);
	CHECK(ftruncate(file, 0) == 0);
	fire(page);
	CHECK(ftruncate(file, PAGE) == 0);
	memcpy(page, "good", sizeof("good"));
	fire(page);
	CHECK(mprotect(page, PAGE, PROT_NONE) == 0);
	fire(page);
	fire((const char *)0x10000);
	munmap(page, PAGE);
	close(file);
}

static void *work(void *unused)
{
	for (int i = 0; i < (has_company ? ROUNDS : 1); i++)
		fire_each_kind();
	__atomic_add_fetch(&workers_done, 1, __ATOMIC_RELEASE);
	return unused;
}

static void block_all(sigset_t *old)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, old);
}

static void await_go(void)
{
	char line[16];

	allow_tracers();
	say("ready");
	CHECK(hear(line, sizeof(line)));
}

static void take_own_signals(void)
{
	int before = traps;

	CHECK(mprotect(guard, PAGE, PROT_NONE) == 0);
	*(volatile char *)guard = 1;
	raise(SIGTRAP);
	CHECK(traps == before + 1);
}

/* The usual server: workers block everything, and the first thread relies on its handlers. */
static void with_workers(void (*handler)(int))
{
	pthread_t workers[WORKERS];
	sigset_t old;

	block_all(&old);
	work(NULL);
	has_company = true;
	for (int i = 0; i < WORKERS; i++)
		CHECK(pthread_create(&workers[i], NULL, work, NULL) == 0);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	while (handler == on_fault && __atomic_load_n(&workers_done, __ATOMIC_ACQUIRE) <= WORKERS)
		take_own_signals();
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	check_handlers(handler);
	say("rounds %d", 1 + WORKERS * ROUNDS);
}

static void caught(void)
{
	set_handlers(on_fault);
	await_go();
	with_workers(on_fault);
}

static void replaced(void)
{
	set_handlers(on_fault_too);
	await_go();
	set_handlers(on_fault);
	with_workers(on_fault);
}

static void ignored(void)
{
	set_handlers(SIG_IGN);
	await_go();
	with_workers(SIG_IGN);
}

static void removed(void)
{
	set_handlers(on_fault);
	await_go();
	set_handlers(SIG_DFL);
	with_workers(SIG_DFL);
}

static void one_at_a_time(void)
{
	set_handlers(on_fault);
	await_go();
	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		sigset_t one;

		sigemptyset(&one);
		sigaddset(&one, faults[i]);
		sigprocmask(SIG_SETMASK, &one, NULL);
		fire_each_kind();
		check_handlers(on_fault);
	}
	say("rounds %zu", COUNT_OF(faults));
}

static void in_a_child(void)
{
	int status;

	set_handlers(on_fault);
	await_go();
	if (fork() == 0) {
		with_workers(on_fault);
		_exit(0);
	}
	CHECK(wait(&status) > 0 && status == 0);
}

static void *work_and_stay(void *unused)
{
	work(unused);
	pause();
	return unused;
}

/* As in PostgreSQL. A trampoline calls the monitor with this signal, at a hook and for a ring. */
static void urgent_pending(void)
{
	const int threads = 8;
	sigset_t urgent;
	siginfo_t info;
	pthread_t thread;

	await_go();
	sigemptyset(&urgent);
	sigaddset(&urgent, SIGURG);
	sigprocmask(SIG_BLOCK, &urgent, NULL);
	CHECK(sigqueue(getpid(), SIGURG, (union sigval){.sival_int = threads}) == 0);
	set_handlers(on_fault);
	for (int i = 0; i < threads; i++) {
		CHECK(pthread_create(&thread, NULL, work_and_stay, NULL) == 0);
		while (__atomic_load_n(&workers_done, __ATOMIC_ACQUIRE) <= i)
			sched_yield();
	}
	CHECK(sigtimedwait(&urgent, &info, &(struct timespec){0}) == SIGURG);
	CHECK(info.si_value.sival_int == threads);
	say("rounds %d", threads);
}

static void own_blocked_fault(void)
{
	set_handlers(on_fault);
	await_go();
	block_all(NULL);
	fire_each_kind();
	*(volatile char *)guard = 1;
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"caught", caught},
		{"replaced", replaced},
		{"ignored", ignored},
		{"removed", removed},
		{"one-at-a-time", one_at_a_time},
		{"in-a-child", in_a_child},
		{"urgent-pending", urgent_pending},
		{"own-blocked-fault", own_blocked_fault},
	};

	guard = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);
}
