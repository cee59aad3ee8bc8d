/* The puppet's command loop, and the commands that fire markers and show semaphores. */
#include <limits.h>
#include <signal.h>

#include "puppet.h"

MARKER(tick);
MARKER(guarded);

/* test:twin has no semaphore of its own: it shares that of test:guarded. */
extern volatile unsigned short test_twin_semaphore
	__attribute__((alias("test_guarded_semaphore"), visibility("hidden")));

static char **script;
static long sequence;

static NOINLINE void fire_once(long value)
{
	FIRE(tick, value, -value);
	if (ENABLED(guarded)) {
		FIRE(guarded, value);
		FIRE(twin, value);
	}
}

/* Hits are numbered from 0; the answer is the number that the next one will have. */
static void fire(const char *count)
{
	for (long left = number(count); left > 0; left--)
		fire_once(sequence++);
	say("%ld", sequence);
}

/* With an argument it changes the count first, as another tracer would. */
static void semaphore(const char *change)
{
	unsigned short step = (unsigned short)number(change);

	say("%d", __atomic_add_fetch(&test_guarded_semaphore, step, __ATOMIC_SEQ_CST));
}

static void leave(const char *status)
{
	_exit((int)number(status));
}

static void raise_signal(const char *signal_number)
{
	CHECK(raise((int)number(signal_number)) == 0);
	say("raised");
}

static void crash(const char *argument UNUSED)
{
	static int *volatile nowhere;

	*nowhere = 1; /* NOLINT: the fault is the point */
}

static void block_signals(const char *argument UNUSED)
{
	sigset_t all;

	sigfillset(&all);
	CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
	say("blocked");
}

static void ignore_signal(const char *signal_number)
{
	CHECK(signal((int)number(signal_number), SIG_IGN) != SIG_ERR);
	say("ignored");
}

static void close_descriptors(const char *argument UNUSED)
{
	for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
		close(fd);
	say("closed");
}

/* Fails without Yama. */
static void name_no_tracer(const char *argument UNUSED)
{
	CHECK(prctl(PR_SET_PTRACER, 0, 0, 0, 0) == 0);
	say("none");
}

static const struct command own_commands[] = {
	{"fire", fire},
	{"semaphore", semaphore},
	{"exit", leave},
	{"raise", raise_signal},
	{"crash", crash},
	{"block", block_signals},
	{"ignore", ignore_signal},
	{"close-descriptors", close_descriptors},
	{"name-no-tracer", name_no_tracer},
	{NULL, NULL},
};

static void obey(char *line)
{
	static const struct command *const tables[] = {own_commands, family_commands,
						       library_commands, load_commands};
	char *argument = strchrnul(line, ' ');

	if (*argument)
		*argument++ = '\0';
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		for (const struct command *command = tables[i]; command->name; command++) {
			if (strcmp(command->name, line) == 0) {
				command->run(argument);
				return;
			}
		}
	}
	CHECK(!"the command is known");
}

static bool next_command(char *line, size_t size)
{
	if (!script)
		return hear(line, size);
	return *script && snprintf(line, size, "%s", *script++) > 0;
}

void serve(void)
{
	char line[PATH_MAX];

	allow_tracers();
	say("ready %ld %ld", syscall(SYS_getpid), thread_id());
	while (next_command(line, sizeof(line)) && strcmp(line, "return") != 0)
		obey(line);
}

int main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], QUIT_AT_ONCE) == 0) {
		fire_once(0);
		return 0;
	}
	script = argc > 1 ? argv + 1 : NULL;
	serve();
	return 0;
}
