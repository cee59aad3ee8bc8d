/* Calls every function of many.S once for each line of input; or with an argument, just once. */
#include "../targets/target.h"

extern long (*const functions[])(long);

static void call_all(void)
{
	long calls = 0;

	for (size_t i = 0; functions[i]; i++)
		calls = functions[i](calls);
	say("called %ld", calls);
}

int main(int argc, char **argv)
{
	char line[16];

	(void)argv;
	if (argc > 1) {
		call_all();
		return 0;
	}
	allow_tracers();
	say("ready");
	while (hear(line, sizeof(line)))
		call_all();
	return 0;
}
