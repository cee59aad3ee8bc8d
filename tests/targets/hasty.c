/* Programs that are in the middle of an exec or a fork just as a tracer takes hold of them. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "target.h"

/* Enough that a tracer takes a while to seize them all. */
#define IDLERS 500
#define SMALL_STACK ((size_t)256 << 10)

/* Enough that a fork takes a while to copy the page tables. */
#define BALLAST ((size_t)128 << 20)

MARKER(step);

static void fire_when_told(void)
{
	char line[16];

	CHECK(hear(line, sizeof(line)));
	for (int i = 0; i < 3; i++)
		FIRE(step, i);
}

/* ---- Execs ---- */

static void start_threads(void *(*run)(void *), int count)
{
	pthread_attr_t attributes;
	pthread_t thread;

	CHECK(pthread_attr_init(&attributes) == 0);
	CHECK(pthread_attr_setstacksize(&attributes, SMALL_STACK) == 0);
	for (int i = 0; i < count; i++)
		CHECK(pthread_create(&thread, &attributes, run, NULL) == 0);
}

static void *idle(void *unused UNUSED)
{
	for (;;)
		pause();
}

static void *exec_once_seized(void *unused UNUSED)
{
	int leader = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
	char status[512] = "";

	say("ready");
	do {
		CHECK(pread(leader, status, sizeof(status) - 1, 0) > 0);
	} while (strstr(status, "TracerPid:\t0"));
	CHECK(execl("/proc/self/exe", "hasty", "after-exec", NULL) == 0);
	return NULL;
}

static void exec_by_first_thread(void)
{
	start_threads(idle, IDLERS);
	exec_once_seized(NULL);
}

static void exec_by_last_thread(void)
{
	start_threads(idle, IDLERS);
	start_threads(exec_once_seized, 1);
	idle(NULL);
}

static void after_exec(void)
{
	say("again");
	fire_when_told();
}

/* ---- Forks ---- */

/* The kernel raises the semaphore in the course of opening the first event. */
static void forking(void)
{
	char *ballast =
		mmap(NULL, BALLAST, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int status;

	CHECK(ballast != MAP_FAILED);
	madvise(ballast, BALLAST, MADV_NOHUGEPAGE);
	memset(ballast, 1, BALLAST);
	say("ready");
	while (!ENABLED(step))
		continue;
	if (fork() == 0) {
		say("child %d", getpid());
		fire_when_told();
		return;
	}
	CHECK(wait(&status) > 0 && status == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"exec-by-first-thread", exec_by_first_thread},
		{"exec-by-last-thread", exec_by_last_thread},
		{"after-exec", after_exec},
		{"forking", forking},
	};

	allow_tracers();
	return run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);
}
