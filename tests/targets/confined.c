/*
 * A service that installs no seccomp filter, unless it is built with -DSELF_CONFINING. For each
 * line of input it calls work() with 0, 1 and 2, and checks that it has had no child that it did
 * not make.
 */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "target.h"

MARKER(woken);

static volatile long sum;
static volatile sig_atomic_t children_ended;

/* Its first instruction cannot be emulated, so even a breakpoint there needs an arena. */
__attribute__((noipa)) static long work(long amount)
{
	return amount * amount + 1000;
}

static void call_work(void)
{
	for (long i = 0; i < 3; i++)
		sum += work(i);
}

static void on_child(int number UNUSED)
{
	children_ended++;
}

static void serve(void)
{
	char line[16];

	signal(SIGCHLD, on_child);
	allow_tracers();
	say("ready %d", getpid());
	while (hear(line, sizeof(line))) {
		call_work();
		CHECK(!children_ended);
		say("done");
	}
}

static void *rest(void *unused UNUSED)
{
	for (;;)
		pause();
	return NULL;
}

static void threaded(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, rest, NULL) == 0);
	serve();
}

static void expect_success(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void forked(void)
{
	pid_t child = fork();

	if (child)
		expect_success(child);
	else
		serve();
}

#ifdef SELF_CONFINING

/* Made at run time, so that only the call itself tells what this program can do. */
static void kill_for(unsigned int call, bool in_all_threads)
{
	static volatile uint32_t allow = SECCOMP_RET_ALLOW;
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, allow),
	};
	struct sock_fprog program = {COUNT_OF(code), code};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
#if SELF_CONFINING == 2
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
		      in_all_threads ? SECCOMP_FILTER_FLAG_TSYNC : 0, &program) == 0);
#else
	CHECK(!in_all_threads && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
#endif
}

/* Its thread is older than its filter, and so proves nothing. */
static void no_more_tasks(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, rest, NULL) == 0);
	kill_for(SYS_clone, SELF_CONFINING == 2);
	kill_for(SYS_clone3, SELF_CONFINING == 2);
	serve();
}

/* As man does. */
static void child_that_kills_for(unsigned int call)
{
	call_work();

	pid_t child = fork();

	if (child == 0) {
		kill_for(call, false);
		execl("/proc/self/exe", "confined", "once", NULL);
		_exit(CHECK_FAILED);
	}
	expect_success(child);
}

static void mild_child(void)
{
	child_that_kills_for(SYS_ptrace);
}

static void harsh_child(void)
{
	child_that_kills_for(SYS_memfd_create);
}

static int sleep_in(const char *call)
{
	struct timespec time = {1, 0};
	static uint32_t word;

	if (strcmp(call, "sleep") == 0)
		return (int)sleep(1);
	if (strcmp(call, "nanosleep") == 0)
		return nanosleep(&time, NULL);
	if (strcmp(call, "poll") == 0)
		return poll(NULL, 0, 1000);

	bool is_absolute = strcmp(call, "futex-until") == 0;

	if (is_absolute)
		clock_gettime(CLOCK_MONOTONIC, &time);
	time.tv_sec += is_absolute;
	return syscall(SYS_futex, &word, is_absolute ? FUTEX_WAIT_BITSET : FUTEX_WAIT, 0, &time,
		       NULL, FUTEX_BITSET_MATCH_ANY) != -1 ||
	       errno != ETIMEDOUT;
}

/* Sleeps for a second in the call that each line names, and says how many milliseconds it took. */
static void no_restarts(void)
{
	char call[16];

	allow_tracers();
	kill_for(SYS_restart_syscall, false);
	say("ready %d", getpid());
	while (hear(call, sizeof(call))) {
		int64_t start = now_ns();

		say("sleeping");
		CHECK(sleep_in(call) == 0);
		say("slept %ld", (long)((now_ns() - start) / 1000000));
		FIRE(woken, 0);
	}
}

static pthread_barrier_t confined;

/* On jumps, the hook in the dynamic loader calls tgkill. */
static void *load_a_library(void *unused UNUSED)
{
	pthread_barrier_wait(&confined);
	CHECK(dlopen("libm.so.6", RTLD_NOW));
	call_work();
	return NULL;
}

static void late_for_all_threads(void)
{
	pthread_t thread;

	pthread_barrier_init(&confined, NULL, 2);
	CHECK(pthread_create(&thread, NULL, load_a_library, NULL) == 0);
	call_work();
	kill_for(SYS_tgkill, true);
	pthread_barrier_wait(&confined);
	CHECK(pthread_join(thread, NULL) == 0);
}

#endif

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"once", call_work},
		{"alone", serve},
		{"threaded", threaded},
		{"forked", forked},
#ifdef SELF_CONFINING
		{"no-more-tasks", no_more_tasks},
		{"no-restarts", no_restarts},
		{"mild-child", mild_child},
		{"harsh-child", harsh_child},
		{"late-for-all-threads", late_for_all_threads},
#endif
	};

	return run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);
}
