/* Threads that share a site. Each hit carries the thread's own id and its number in that thread. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/wait.h>

#include "target.h"

MARKER(step);

static atomic_long fired;
static pthread_barrier_t together;

static NOINLINE void steps(long count)
{
	long tid = thread_id();

	for (long i = 0; i < count; i++)
		FIRE(step, tid, i, "text");
	fired += count;
}

static void *crowd_member(void *count)
{
	pthread_barrier_wait(&together);
	steps(*(long *)count);
	pthread_barrier_wait(&together);
	return NULL;
}

static void crowd(unsigned int size, long count)
{
	pthread_t threads[100];

	CHECK(size <= COUNT_OF(threads) && pthread_barrier_init(&together, NULL, size) == 0);
	for (size_t i = 0; i < size; i++)
		CHECK(pthread_create(&threads[i], NULL, crowd_member, &count) == 0);
	for (size_t i = 0; i < size; i++)
		CHECK(pthread_join(threads[i], NULL) == 0);
	CHECK(pthread_barrier_destroy(&together) == 0);
}

static void contending(void)
{
	crowd(4, 2500);
}

static void numerous(void)
{
	crowd(100, 10);
}

/* Each thread gets the stack and the thread pointer of the one before it. */
static void short_lived(void)
{
	for (int i = 0; i < 500; i++)
		crowd(1, 3);
}

static atomic_int raw_running;

static int raw_main(void *argument UNUSED)
{
	steps(2000);
	raw_running--;
	return 0;
}

/* Without CLONE_SETTLS all these threads have the same thread pointer. */
static void raw_clone(void)
{
	static _Alignas(16) char stacks[3][64 << 10];
	int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;

	raw_running = COUNT_OF(stacks);
	for (size_t i = 0; i < COUNT_OF(stacks); i++)
		CHECK(clone(raw_main, stacks[i] + sizeof(stacks[i]), flags, NULL) > 0);
	steps(2000);
	while (raw_running)
		sched_yield();
}

static int child_main(void *argument UNUSED)
{
	steps(2000);
	return 0;
}

/* The parent has a ring before its children exist, and all go on at the same time. */
static void side_by_side(int flags)
{
	static _Alignas(16) char stacks[3][64 << 10];
	int status;

	steps(2000);
	for (size_t i = 0; i < COUNT_OF(stacks); i++)
		CHECK(clone(child_main, stacks[i] + sizeof(stacks[i]), flags, NULL) > 0);
	steps(2000);
	while (wait(&status) > 0)
		CHECK(status == 0);
}

static void forked(void)
{
	side_by_side(SIGCHLD);
}

static void sharing_memory(void)
{
	side_by_side(CLONE_VM | SIGCHLD);
}

/*
 * The first hit asks the kernel about the text's page. The rest come under a filter that kills for
 * every call with a second argument but the last write. A tracer sees no harm in it, since it
 * judges a filter by calls with no arguments.
 */
static void without_system_calls(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 4, 0),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = {COUNT_OF(rules), rules};
	long tid = thread_id();

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	for (; fired < 400; fired++) {
		long step = fired;

		CHECK(step != 1 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
		FIRE(step, tid, step, "text");
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"contending", contending},
		{"numerous", numerous},
		{"short-lived", short_lived},
		{"raw-clone", raw_clone},
		{"forked", forked},
		{"sharing-memory", sharing_memory},
		{"without-system-calls", without_system_calls},
	};
	int status = run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);

	say("%ld", (long)fired);
	return status;
}
