/* Prints all that an exec has given it, and exits with 7. Given "spawn", it first runs the rest. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/wait.h>

#include "target.h"

static void show_status(const char *key)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];

	while (fgets(line, sizeof(line), status))
		if (strncmp(line, key, strlen(key)) == 0)
			fputs(line, stdout);
	fclose(status);
}

int main(int argc, char **argv)
{
	static const char *const keys[] = {"Uid", "Gid", "CapPrm", "CapEff", "SigBlk", "SigIgn"};
	bool by_descriptor = argc > 2 && strcmp(argv[1], "fexecve") == 0;
	int status;
	pid_t child;

	if (by_descriptor)
		return fexecve(open(argv[2], O_PATH | O_CLOEXEC), argv + 2, environ);
	if (argc > 2 && strcmp(argv[1], "spawn") == 0) {
		CHECK(posix_spawn(&child, argv[2], NULL, NULL, argv + 2, environ) == 0);
		CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
		return WEXITSTATUS(status);
	}
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		show_status(keys[i]);
	if (!getenv("NAMELESS")) {
		show_status("Name");
		printf("run as %s\n", (const char *)getauxval(AT_EXECFN)); /* NOLINT: it is one */
	}
	for (int i = 0; i < argc; i++)
		printf("argument %s\n", argv[i]);
	printf("home %s\n", getenv("HOME"));
	return 7;
}
