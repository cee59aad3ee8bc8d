/*
 * churn SEED THREADS REST_US wild|tame|trapping PLUGIN
 *
 * A target whose threads do everything at once that a tracer could get wrong, and check it all. It
 * answers two commands:
 *
 *	progress	when every worker has done another step
 *	rest		when all are between steps, where they stay until the next command
 */
#include <stdatomic.h>
#include <sys/mman.h>

#include "churn/churn.h"

#define MOST_WORKERS 64

extern volatile unsigned short test_guarded_semaphore;

const char *plugin_path;
size_t signal_frames;

static struct worker {
	const struct role *role;
	atomic_long steps;
	atomic_bool rests;
} workers[MOST_WORKERS];

static size_t worker_count;
static atomic_bool resting;
static unsigned int seed, rest_us;
static _Thread_local uint64_t random_state;

unsigned int random_below(unsigned int limit)
{
	random_state = random_state * 6364136223846793005 + 1442695040888963407;
	return (unsigned int)(random_state >> 33) % limit;
}

char *guarded_memory(size_t size)
{
	size_t page = (size_t)getpagesize();
	char *start =
		mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(start != MAP_FAILED && mprotect(start, page, PROT_NONE) == 0);
	return start + page;
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	random_state = (uint64_t)seed << 32 | (uint64_t)(worker - workers);
	if (worker->role->prepare)
		worker->role->prepare();
	for (;; worker->steps++) {
		for (; atomic_load(&resting); usleep(1000))
			worker->rests = true;
		worker->rests = false;
		worker->role->step();
		usleep(random_below(2 * rest_us));
	}
	return NULL;
}

static void hire(const struct role *role)
{
	pthread_t thread;

	workers[worker_count].role = role;
	CHECK(pthread_create(&thread, NULL, work, &workers[worker_count++]) == 0);
}

static void hire_all(const struct role *roles, long threads, bool wild)
{
	for (const struct role *role = roles; role->name; role++)
		for (long i = 0;
		     (wild || !role->is_wild) && i * MOST_WORKERS < role->share * threads; i++)
			hire(role);
}

static void compute_step(void)
{
	compute_often(IN_WORKER, 3);
}

/* By the clock, since a hit may cost a thousand times more on one backend than on another. */
static void spin_step(void)
{
	for (int64_t end = now_ns() + (int64_t)random_below(2000) * 1000; now_ns() < end;)
		compute_often(IN_WORKER, 8);
}

static void await_progress(void)
{
	long goals[MOST_WORKERS] = {0};

	for (size_t i = 0; i < worker_count; i++)
		goals[i] = workers[i].steps + 2;
	for (size_t i = 0; i < worker_count; i++)
		while (workers[i].steps < goals[i])
			usleep(500);
}

static void await_rest(void)
{
	for (size_t i = 0; i < worker_count; i++)
		while (!workers[i].rests)
			usleep(500);
}

static int exec_chain(char **argv)
{
	char left[16];

	compute(IN_WORKER);
	if (number(argv[2]) == 0)
		return 0;
	snprintf(left, sizeof(left), "%ld", number(argv[2]) - 1);
	execl("/proc/self/exe", argv[0], EXEC_CHAIN, left, NULL);
	return CHECK_FAILED;
}

int main(int argc, char **argv)
{
	static const struct role spinner = {"spinner", .step = spin_step};
	static const struct role computer = {"computer", .step = compute_step};
	char line[32];
	sigset_t quiet;

	if (argc == 3 && strcmp(argv[1], EXEC_CHAIN) == 0)
		return exec_chain(argv);
	CHECK(argc == 6 && number(argv[2]) <= MOST_WORKERS);
	seed = (unsigned int)number(argv[1]);
	rest_us = (unsigned int)number(argv[3]);
	signal_frames = strcmp(argv[4], "trapping") == 0 ? 2 : 1;
	plugin_path = argv[5];
	allow_tracers();

	/* Under a tracer, an ignored signal wakes one thread and may then go to another. */
	sigemptyset(&quiet);
	sigaddset(&quiet, SIGCHLD);
	CHECK(pthread_sigmask(SIG_BLOCK, &quiet, NULL) == 0);
	hire(&spinner);
	hire_all(signal_roles, number(argv[2]), strcmp(argv[4], "wild") == 0);
	hire_all(process_roles, number(argv[2]), strcmp(argv[4], "wild") == 0);
	while (worker_count < (size_t)number(argv[2]))
		hire(&computer);
	await_progress();
	say("ready %p", (void *)&test_guarded_semaphore);
	while (hear(line, sizeof(line))) {
		resting = strcmp(line, "rest") == 0;
		(resting ? await_rest : await_progress)();
		say("done");
	}
	resting = true;
	await_rest();
	_exit(0);
}
