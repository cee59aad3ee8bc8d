/* For each line, calls the IFUNC of chosen.c, the implementation that lost, and libc's strlen. */
#include "journal.h"

long traced_pick(long n);
long call_the_other(long n);

int main(void)
{
	size_t (*volatile measure)(const char *) = strlen;
	char line[128];

	allow_tracers();
	say("ready");
	for (long n = 1; hear(line, sizeof(line)); n++) {
		note_entry("traced_pick", n);
		note_return("traced_pick", n, traced_pick(n));
		call_the_other(n + 1000);
		say("length %zu", measure(line));
	}
	return 0;
}
