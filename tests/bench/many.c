/* For each line of input, calls every function of many.S once. */
#include "../targets/target.h"

extern long (*const functions[])(long);

int main(void)
{
	char line[16];

	allow_tracers();
	say("ready");
	while (hear(line, sizeof(line))) {
		long calls = 0;

		for (size_t i = 0; functions[i]; i++)
			calls = functions[i](calls);
		say("called %ld", calls);
	}
	return 0;
}
