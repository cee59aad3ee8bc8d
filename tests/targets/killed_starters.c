/*
 * killed_starters ROUNDS: starts itself anew, and kills each copy at a random moment: in its exec,
 * in its loader, or as it loads and unloads a library. Then fires test:survivor, and prints how
 * many it has killed.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/sdt.h>

#include "killer.h"

static char *program;

static void start_anew(void)
{
	execl(program, program, NULL);
}

int main(int argc, char **argv)
{
	if (argc == 1)
		for (;;)
			dlclose(dlopen("libm.so.6", RTLD_NOW));
	program = argv[0];

	long killed = kill_at_random(strtol(argv[1], NULL, 10), start_anew);

	DTRACE_PROBE(test, survivor);
	printf("%ld\n", killed);
	return 0;
}
