/*
 * Waits for each line of input with a program counter just after a marker: its own, asleep in
 * read(), or the one in a signal frame. Says "parked" before each wait.
 */
#include <signal.h>

#include "../target.h"

long call_at_marker(long first, long second, long third, long call_number);

static volatile sig_atomic_t input_ended;

static void in_system_call(void)
{
	char newline;
	long got;

	do {
		say("parked");
		got = call_at_marker(STDIN_FILENO, (long)&newline, 1, SYS_read);
		CHECK(got == 1 || (got == 0 && read(STDIN_FILENO, &newline, 1) == 0));
	} while (got);
}

static void wait_in_handler(int signal_number UNUSED)
{
	char line[8];

	say("parked");
	input_ended = !hear(line, sizeof(line));
}

static void in_signal_frame(void)
{
	struct sigaction action = {.sa_handler = wait_in_handler};

	CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
	while (!input_ended)
		CHECK(call_at_marker(getpid(), SIGUSR1, 0, SYS_kill) == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"system-call", in_system_call},
		{"signal-frame", in_signal_frame},
	};

	allow_tracers();
	return run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);
}
