/*
 * usage: identities [sandboxes|crowd]
 *
 * Fires test:who(NUMBER) in threads and a child of different names, processors and errnos, and says
 * "NUMBER PID TID COMM UID CPU ERRNO" for each. Fires test:where(ADDRESS) for some addresses, and
 * says "at NAME" for each. With "sandboxes", it first has itself killed for asking which processor
 * it is on.
 *
 * "crowd" instead fires test:who in the main thread once, and often in each of many other threads.
 * It says how often any one of those was stopped meanwhile.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "target.h"

MARKER(who);
MARKER(where);

long table[8];

/* A mark of no size can lie at the start of a variable, as a linker's __TMC_END__ does. */
extern int marked;
__asm__(".pushsection .data\n.balign 4\n.globl marked\n"
	".type mark, %object\n.type marked, %object\n.size marked, 4\n"
	"mark:\nmarked: .long 0\n.popsection");

static cpu_set_t allowed;

static int bind_to_a_processor(int number)
{
	int cpu = number % CPU_SETSIZE;
	cpu_set_t one;

	while (!CPU_ISSET(cpu, &allowed))
		cpu = (cpu + 1) % CPU_SETSIZE;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
	return cpu;
}

static NOINLINE void introduce(int number)
{
	int cpu = bind_to_a_processor(number % 2);
	char name[16];

	snprintf(name, sizeof(name), number % 3 ? "worker-%d" : "a-long-name-%03d", number);
	CHECK(prctl(PR_SET_NAME, name) == 0);
	say("%d %d %d %s %d %d %d", number, getpid(), (int)syscall(SYS_gettid), name, (int)getuid(),
	    cpu, 5 - number);
	errno = 5 - number;
	__asm__ volatile("" : : : "memory");
	FIRE(who, number);
	__asm__ volatile("" : : : "memory");
	CHECK(errno == 5 - number);
}

static void *introduce_thrice(void *first)
{
	for (int i = 0; i < 3; i++)
		introduce(*(const int *)first + i);
	return NULL;
}

static void forbid_getcpu(void)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getcpu, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		    &(struct sock_fprog){COUNT_OF(steps), steps}) == 0);
}

static pthread_barrier_t all_there;

static long sleeps(void)
{
	struct rusage usage;

	CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
	return usage.ru_nvcsw;
}

static void *fire_often(void *stops)
{
	pthread_barrier_wait(&all_there);

	long before = sleeps();

	for (int i = 0; i < 1000; i++)
		FIRE(who, i);
	*(long *)stops = sleeps() - before;
	pthread_barrier_wait(&all_there);
	return NULL;
}

static int crowd(void)
{
	pthread_t threads[24];
	long stops[COUNT_OF(threads)], most = 0;

	CHECK(pthread_barrier_init(&all_there, NULL, COUNT_OF(threads)) == 0);
	FIRE(who, -1);
	for (size_t i = 0; i < COUNT_OF(threads); i++)
		CHECK(pthread_create(&threads[i], NULL, fire_often, &stops[i]) == 0);
	for (size_t i = 0; i < COUNT_OF(threads); i++) {
		CHECK(pthread_join(threads[i], NULL) == 0);
		most = stops[i] > most ? stops[i] : most;
	}
	say("%ld", most);
	return 0;
}

static void point_at(uintptr_t address, const char *name)
{
	FIRE(where, address);
	say("at %s", name);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	char text[32];

	if (argc > 1 && !strcmp(argv[1], "crowd"))
		return crowd();
	CHECK(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
	introduce_thrice(&(int){0});
	if (argc > 1)
		forbid_getcpu();
	CHECK(pthread_create(&thread, NULL, introduce_thrice, &(int){3}) == 0);
	CHECK(pthread_join(thread, NULL) == 0);

	pid_t child = fork();

	if (child == 0) {
		introduce_thrice(&(int){6});
		_exit(0);
	}
	CHECK(waitpid(child, NULL, 0) == child);
	point_at((uintptr_t)introduce, "introduce");
	point_at((uintptr_t)main + 4, "main+0x4");
	point_at((uintptr_t)&table[3], "table+0x18");
	point_at((uintptr_t)&marked, "marked");
	point_at((uintptr_t)qsort, "qsort");
	point_at((uintptr_t)stdout, "_IO_2_1_stdout_");
	snprintf(text, sizeof(text), "%p", (void *)text);
	point_at((uintptr_t)text, text);
	return 0;
}
