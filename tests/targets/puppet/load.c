/* Background threads that keep the process busy in different ways, and check their own work. */
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "puppet.h"

MARKER(work);

struct worker {
	void (*step)(long round);
	atomic_long rounds;
};

static struct worker workers[16];
static size_t worker_count;

/* The marker sits among live values, so a thread resumed in the wrong place gets a wrong sum. */
static NOINLINE long work(long round)
{
	long triple = round * 3;

	__asm__ volatile("" : "+r"(triple));
	STAP_PROBE1(test, work, round);
	__asm__ volatile("" : "+r"(triple), "+r"(round));
	return (triple ^ round) + 7;
}

static void spin_step(long round)
{
	CHECK(work(round) == ((round * 3) ^ round) + 7);
}

/* Slow enough that a test can afford to read every hit. */
static void paced_step(long round)
{
	int64_t end = now_ns() + 50000;

	spin_step(round);
	while (now_ns() < end)
		end_turn();
}

static void *short_life(void *round)
{
	spin_step(*(long *)round);
	return NULL;
}

static void thread_step(long round)
{
	pthread_t thread;
	int error;

	/* The kernel makes no thread while another one is in exec. */
	do
		error = pthread_create(&thread, NULL, short_life, &round);
	while (error == EAGAIN);
	CHECK(error == 0 && pthread_join(thread, NULL) == 0);
}

static void fork_step(long round)
{
	int status;
	pid_t child = fork();

	if (child == 0) {
		spin_step(round);
		_exit(0);
	}
	CHECK(child > 0 && waitpid(child, &status, 0) == child);
	CHECK(status == 0);
}

static void spawn_step(long round)
{
	char name[] = "puppet", option[] = QUIT_AT_ONCE;
	int status;
	pid_t child;

	spin_step(round);
	CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char *[]){name, option, NULL},
			  environ) == 0);
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static char library_path[PATH_MAX];

static void library_step(long round)
{
	void *library = dlopen(library_path, RTLD_NOW);

	CHECK(library != NULL);
	/* Traced or not, its semaphore is never above 1. */
	CHECK(((int (*)(long))dlsym(library, "plugin_run"))(1) <= 1);
	spin_step(round);
	CHECK(dlclose(library) == 0);
}

static _Thread_local volatile long signals_taken;

static void take_signal(int signal_number UNUSED, siginfo_t *info, void *context UNUSED)
{
	CHECK(info->si_code == SI_QUEUE && info->si_value.sival_int == (int)signals_taken);
	spin_step(signals_taken++);
}

/* A signal that is on its way at an attach or a detach must arrive once, with its value. */
static void signal_step(long round)
{
	struct sigaction action = {.sa_sigaction = take_signal, .sa_flags = SA_SIGINFO};
	siginfo_t info = {.si_signo = SIGRTMIN, .si_code = SI_QUEUE};

	info.si_value.sival_int = (int)round;
	if (round == 0)
		CHECK(sigaction(SIGRTMIN, &action, NULL) == 0);
	CHECK(syscall(SYS_rt_tgsigqueueinfo, getpid(), thread_id(), SIGRTMIN, &info) == 0);
	CHECK(signals_taken == round + 1);
}

static void *worker_main(void *argument)
{
	struct worker *worker = argument;

	for (;;) {
		worker->step(worker->rounds);
		worker->rounds++;
		end_turn();
	}
	return NULL;
}

/* The argument is the kind of worker and, for "libraries", the path of a plug-in. */
static void hire(const char *argument)
{
	static const struct {
		const char *name;
		void (*step)(long round);
	} kinds[] = {
		{"spin", spin_step},	      {"pace", paced_step},   {"threads", thread_step},
		{"forks", fork_step},	      {"spawns", spawn_step}, {"signals", signal_step},
		{"libraries ", library_step},
	};
	pthread_t thread;

	CHECK(worker_count < COUNT_OF(workers));

	struct worker *worker = &workers[worker_count++];

	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		if (strncmp(argument, kinds[i].name, strlen(kinds[i].name)) == 0)
			worker->step = kinds[i].step;
	}
	if (worker->step == library_step)
		snprintf(library_path, sizeof(library_path), "%s", strchr(argument, ' ') + 1);
	CHECK(worker->step && pthread_create(&thread, NULL, worker_main, worker) == 0);
	say("started");
}

/* Answers, with the first worker's count, once each has done that many more rounds. */
static void progress(const char *rounds)
{
	long goals[COUNT_OF(workers)] = {0};

	for (size_t i = 0; i < worker_count; i++)
		goals[i] = workers[i].rounds + number(rounds);
	for (size_t i = 0; i < worker_count; i++) {
		while (workers[i].rounds < goals[i])
			CHECK(usleep(200) == 0);
	}
	say("%ld", (long)workers[0].rounds);
}

const struct command load_commands[] = {
	{"worker", hire},
	{"progress", progress},
	{NULL, NULL},
};
