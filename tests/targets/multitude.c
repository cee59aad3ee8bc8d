/*
 * multitude live|brief|processes COUNT MOST_HITS SEED
 *
 * That many threads or processes each fire a burst of numbered hits. It says "ready", with the live
 * ones all there, waits for a line, and ends by saying how many hits there were.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "target.h"

#define AT_A_TIME 8

MARKER(burst);

static atomic_long *fired;
static pthread_barrier_t together;
static long count, most_hits, seed;

/* The text's length varies, so that records meet the ring's end in every way. */
static void burst(long member)
{
	static const char text[] =
		"0123456789012345678901234567890123456789012345678901234567890123"
		"4567890123456789012345678901234567890123456789012345678901234567";
	unsigned int state = (unsigned int)(seed + member);
	long hits = rand_r(&state) % most_hits + 1;

	for (long step = 0; step < hits; step++)
		FIRE(burst, member, step, member * 1000003 + step, text + (member + step) % 120);
	*fired += hits;
}

static void *live(void *member)
{
	pthread_barrier_wait(&together);
	burst((long)member);
	pthread_barrier_wait(&together);
	return NULL;
}

static void *brief(void *member)
{
	burst((long)member);
	return NULL;
}

static pthread_t start_thread(void *(*body)(void *), long member)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	CHECK(pthread_create(&thread, &small, body, (void *)member) == 0); /* NOLINT: a number */
	return thread;
}

static void await_word(void)
{
	char line[16];

	say("ready");
	CHECK(hear(line, sizeof(line)));
}

static void run_live(void)
{
	pthread_barrier_init(&together, NULL, (unsigned int)count + 1);
	for (long member = 0; member < count; member++)
		pthread_detach(start_thread(live, member));
	await_word();
	pthread_barrier_wait(&together);
	pthread_barrier_wait(&together);
}

static void run_brief(void)
{
	pthread_t threads[AT_A_TIME];

	await_word();
	for (long member = 0; member < count + AT_A_TIME; member++) {
		if (member >= AT_A_TIME)
			CHECK(pthread_join(threads[member % AT_A_TIME], NULL) == 0);
		if (member < count)
			threads[member % AT_A_TIME] = start_thread(brief, member);
	}
}

/* Half are there at an attach, and the rest come later. None ends before all have fired. */
static void run_processes(void)
{
	pthread_barrierattr_t shared;
	pthread_barrier_t *all = (pthread_barrier_t *)(fired + 1);
	int status;

	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(all, &shared, (unsigned int)count);
	for (long member = 0; member < count; member++) {
		if (member == count / 2)
			await_word();

		pid_t child = fork();

		CHECK(child >= 0);
		if (child == 0) {
			pthread_barrier_wait(all);
			burst(member);
			pthread_barrier_wait(all);
			_exit(0);
		}
	}
	for (long left = count; left > 0; left--)
		CHECK(wait(&status) > 0 && status == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"live", run_live}, {"brief", run_brief}, {"processes", run_processes}};

	CHECK(argc == 5);
	count = number(argv[2]);
	most_hits = number(argv[3]);
	seed = number(argv[4]);
	fired = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	allow_tracers();
	CHECK(fired != MAP_FAILED && run_scenario(scenarios, COUNT_OF(scenarios), 2, argv) == 0);
	say("fired %ld", (long)*fired);
	return 0;
}
