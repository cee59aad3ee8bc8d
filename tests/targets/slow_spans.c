/*
 * Thousands of quick spans, and among them a few that sleep, in the shape that the argument names.
 * It runs them when it gets a line, and prints the tag of each that has slept. The stack is deep,
 * so a copy of it for each span would fill any small ring.
 */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/sdt.h>
#include <unistd.h>

#define APART __attribute__((noipa))
#define QUICK 1000
#define BATCH 2 /* spans that are open at once, and so all slow if the thread is preempted */

static jmp_buf escape;

static void linger(long tag)
{
	usleep(30000);
	printf("%ld\n", tag);
}

/* ---- Calls, each of which returns its tag ---- */

APART long call_leaf(long tag)
{
	return tag;
}

APART long call_then_jump(long tag)
{
	if (tag)
		linger(tag);
	return call_leaf(tag);
}

APART long call_again(long tag, int depth)
{
	volatile long result = tag;

	for (int i = 0; depth && i < QUICK; i++)
		call_again(0, 0);
	if (tag < 0)
		longjmp(escape, 1);
	if (tag)
		linger(tag);
	for (int i = 0; depth && i < QUICK; i++)
		call_again(0, 0);
	return result;
}

static long (*volatile next)(long) = call_leaf;

APART long call_then_depart(long tag)
{
	if (tag)
		linger(tag);
	return next(tag);
}

APART static void calls(void)
{
	for (long tag = 1; tag <= 2; tag++) {
		for (int i = 0; i < QUICK / 2; i++) {
			call_then_jump(0);
			call_then_depart(0);
		}
		call_then_jump(tag);
		call_then_depart(10 + tag);
	}
	if (!setjmp(escape))
		call_again(-1, 0);
	call_again(20, 1);
}

/* ---- Starts and ends ---- */

APART static void begin(long id, const char *name)
{
	DTRACE_PROBE2(test, begin, id, name);
}

APART static void end(long id, const char *name, long tag)
{
	DTRACE_PROBE3(test, end, id, name, tag);
}

/* Each overlaps the next, and now and then one never ends. */
static void overlap(long first)
{
	begin(first, "");
	for (long id = first; id < first + QUICK; id++) {
		begin(id + 1, "");
		if (id % 10)
			end(id, "", 0);
	}
}

static void numbers(void)
{
	begin(7, "");
	begin(8, "");
	overlap(1000);
	linger(1);
	for (int i = 0; i < QUICK; i++) {
		begin(7, "");
		end(7, "", 0);
	}
	end(7, "", 1);
	linger(2);
	begin(9, "");
	end(8, "", 2);
	end(9, "", 0);
	overlap(3000);
}

static void nest(int depth)
{
	char name[32];

	/* What follows the NUL differs between the two ends. */
	memset(name, 'x', sizeof(name));
	snprintf(name, sizeof(name), "%s", depth % 2 ? "odd" : "an even depth");
	begin(0, name);
	for (int i = 0; depth && i < 2; i++)
		nest(depth - 1);
	name[strlen(name) + 1] = 'y';
	end(0, name, 0);
}

/* The last "odd" is left as by an exception, so the end of that name is the first one's. */
static void names(void)
{
	begin(0, "odd");
	begin(0, "an even depth");
	linger(1);
	for (int i = 0; i < QUICK / 3; i++)
		nest(2);
	end(0, "an even depth", 1);
	linger(2);
	begin(0, "catcher");
	begin(0, "odd");
	end(0, "catcher", 0);
	end(0, "odd", 2);
}

APART static void *end_batch(void *first)
{
	volatile char depth[4096];

	depth[0] = 0;
	for (long id = (long)first; id < (long)first + BATCH; id++)
		end(id, "", id == 1 ? 1 : depth[0]);
	return NULL;
}

static void threads(void)
{
	pthread_t thread;

	begin(1, "");
	linger(1);
	for (long first = 2000; first >= 0; first -= BATCH) {
		for (long id = first; id < first + BATCH; id++)
			if (id != 1)
				begin(id, "");
		if (first % 1000)
			end_batch((void *)first);
		else if (pthread_create(&thread, NULL, end_batch, (void *)first) == 0)
			pthread_join(thread, NULL);
	}
}

int main(int argc, char **argv)
{
	char line[4096];

	puts("ready");
	fflush(stdout);
	if (argc != 2 || !fgets(line, sizeof(line), stdin))
		return 1;
	if (strcmp(argv[1], "calls") == 0)
		calls();
	else if (strcmp(argv[1], "numbers") == 0)
		numbers();
	else if (strcmp(argv[1], "names") == 0)
		names();
	else
		threads();
	puts("done");
	fflush(stdout);
	return getchar() != EOF;
}
