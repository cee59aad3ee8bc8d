/* Starts, ends and calls on command. Each line of input is answered with the times around it. */
#include <pthread.h>
#include <setjmp.h>
#include <sys/wait.h>

#include "target.h"

#define OPAQUE __attribute__((noipa))
#define WORK_NS 200000 /* far more than clocks disagree by, so that a wrong pair shows */
#define FLOOD_BASE 1000000
#define FLOOD_STRIDE 7919 /* a prime, so that its multiples visit every job */

MARKER(job__start);
MARKER(job__done);
MARKER(call__entry);
MARKER(call__return);
MARKER(step__begin);
MARKER(step__end);

static jmp_buf landing;
static volatile long sink;

static void work(void)
{
	for (int64_t end = now_ns() + WORK_NS; now_ns() < end;)
		continue;
}

/* Calls itself down to 0, which returns, or leaves them all by longjmp. */
OPAQUE static long descend(long depth, long escape)
{
	work();
	if (depth)
		sink = descend(depth - 1, escape);
	else if (escape)
		longjmp(landing, 1);
	return depth;
}

OPAQUE static long leaf(long value)
{
	return value + 1;
}

OPAQUE static long hand_over(long value)
{
	return leaf(value * 2);
}

OPAQUE static long dispatch(long (*function)(long), long value)
{
	return function(value);
}

OPAQUE static long outer(long value)
{
	return leaf(value) + hand_over(value);
}

OPAQUE static void escape_from(long depth)
{
	if (!setjmp(landing))
		descend(depth, true);
}

OPAQUE static void return_from(long depth)
{
	if (!setjmp(landing))
		descend(depth, false);
}

static void *end_job(void *id)
{
	FIRE(job__done, (long)id);
	return NULL;
}

OPAQUE static void start_in_call(long id)
{
	FIRE(job__start, id);
}

OPAQUE static void end_in_call(long id)
{
	end_job((void *)id);
}

static void flood(long count)
{
	for (long i = 0; i < count; i++)
		FIRE(job__start, FLOOD_BASE + i);
}

/* Ends the jobs of a flood in a scattered order, with a stray end after each. */
static void drain(long count)
{
	for (long i = 0; i < count; i++) {
		FIRE(job__done, FLOOD_BASE + i * FLOOD_STRIDE % count);
		FIRE(job__done, -1L);
	}
}

static const char *name_of(long id)
{
	static char name[32];

	snprintf(name, sizeof(name), "f%ld", id);
	return name;
}

static void serve(void);

static void *serve_in_thread(void *unused)
{
	prctl(PR_SET_NAME, "a \"worker\"");
	serve();
	return unused;
}

static void in_thread(void *(*run)(void *), long argument)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, run, (void *)argument) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
}

static void end_in_child(long id)
{
	pid_t child = fork();

	if (child == 0) {
		end_job((void *)id);
		_exit(0);
	}
	CHECK(waitpid(child, NULL, 0) == child);
}

OPAQUE static void fork_in_call(long id)
{
	end_in_child(id);
}

static void obey(const char *verb, long value)
{
	if (!strcmp(verb, "start"))
		FIRE(job__start, value);
	else if (!strcmp(verb, "done"))
		end_job((void *)value);
	else if (!strcmp(verb, "done-in-thread"))
		in_thread(end_job, value);
	else if (!strcmp(verb, "done-in-child"))
		end_in_child(value);
	else if (!strcmp(verb, "fork-in-call"))
		fork_in_call(value);
	else if (!strcmp(verb, "start-in-call"))
		start_in_call(value);
	else if (!strcmp(verb, "done-in-call"))
		end_in_call(value);
	else if (!strcmp(verb, "flood"))
		flood(value);
	else if (!strcmp(verb, "drain"))
		drain(value);
	else if (!strcmp(verb, "entry"))
		FIRE(call__entry, name_of(value));
	else if (!strcmp(verb, "return"))
		FIRE(call__return, name_of(value));
	else if (!strcmp(verb, "begin"))
		FIRE(step__begin, name_of(value));
	else if (!strcmp(verb, "end"))
		FIRE(step__end, name_of(value));
	else if (!strcmp(verb, "descend"))
		return_from(value);
	else if (!strcmp(verb, "escape"))
		escape_from(value);
	else if (!strcmp(verb, "outer"))
		sink = outer(value);
	else if (!strcmp(verb, "dispatch"))
		sink = dispatch(leaf, value);
	else if (!strcmp(verb, "nap"))
		usleep((useconds_t)value * 1000);
	else if (!strcmp(verb, "burst"))
		for (long i = 0; i < value; i++) {
			FIRE(job__start, 0L);
			sink = leaf(i);
			end_job(NULL);
		}
	else
		CHECK(!"a known verb");
}

/* A line is VERB NUMBER, or "thread", after which a new thread reads the rest. */
static void serve(void)
{
	char line[80];

	say("ready");
	while (hear(line, sizeof(line))) {
		char *space = strchr(line, ' ');

		if (!space) {
			in_thread(serve_in_thread, 0);
			return;
		}
		*space = '\0';
		work();

		int64_t before = now_ns();

		obey(line, number(space + 1));
		say("%lld %lld", (long long)before, (long long)now_ns());
	}
}

int main(void)
{
	allow_tracers();
	serve();
	return 0;
}
