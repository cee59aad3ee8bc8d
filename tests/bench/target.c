/*
 * usage: target marker|ordered|text|calls|members COUNT [THREADS]
 *
 * Times a loop around a marker of integers or of a string, or around a call; see timing.h. All are
 * written as a program would write them: no room is left for a jump. "ordered" is "marker" with an
 * idle thread beside it, which makes a hit order its reading of the clock.
 */
#include "bench.h"
#include "timing.h"

MARKER(bench);
MARKER(text);

static volatile long total;

static NOINLINE long marker_loop(long first, long end)
{
	long fired = 0;

	for (long i = first; i < end; i++) {
		if (ENABLED(bench)) {
			STAP_PROBE2(test, bench, i, second_argument(i));
			fired++;
		}
	}
	return fired;
}

static NOINLINE long text_loop(long first, long end)
{
	static char query[] = "SELECT balance FROM accounts WHERE id = 12345";
	long fired = 0;

	for (long i = first; i < end; i++) {
		if (ENABLED(text)) {
			STAP_PROBE1(test, text, query);
			fired++;
		}
	}
	return fired;
}

long work(long first, long second);

NOINLINE long work(long first, long second)
{
	long mixed = first * 31 + second;

	total += mixed ^ (mixed >> 7);
	return mixed;
}

static NOINLINE long call_loop(long first, long end)
{
	for (long i = first; i < end; i++)
		work(i, second_argument(i));
	return end - first;
}

struct user {
	long id, second;
};

struct session {
	long id;
	struct user *user;
};

struct request {
	const char *path;
	struct session *session;
};

void serve(long first, long second, const struct request *request);

NOINLINE void serve(long first, long second, const struct request *request)
{
	total += first + second + request->session->id;
}

/* Each of the three lies in a page of its own. */
static NOINLINE long member_loop(long first, long end)
{
	struct user *user = aligned_alloc(4096, 4096);
	struct session *session = aligned_alloc(4096, 4096);
	struct request request = {"/api/v1/accounts/12345/balance", session};

	CHECK(user && session);
	*session = (struct session){.user = user};
	for (long i = first; i < end; i++) {
		user->second = second_argument(i);
		serve(i, user->second, &request);
	}
	free(user);
	free(session);
	return end - first;
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t idler;

	CHECK(argc == 3 || argc == 4);
	if (strcmp(argv[1], "ordered") == 0)
		CHECK(pthread_create(&idler, NULL, idle, NULL) == 0);

	long (*loop)(long, long) = strcmp(argv[1], "text") == 0 ? text_loop : marker_loop;

	if (strcmp(argv[1], "members") == 0)
		loop = member_loop;
	return run_timed(strcmp(argv[1], "calls") == 0 ? call_loop : loop, argv[2],
			 argc == 4 ? number(argv[3]) : 1);
}
