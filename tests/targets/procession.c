/*
 * Runs copies of itself one after another, each a file of its own with one marker hit.
 *
 *	procession FOLDER       reads lines "COUNT keep|delete|again", and answers each with "done"
 *	procession - NUMBER     fires the marker with that number; with $LINGER, after a line
 *
 * The numbers count up from 0. `again` runs the first COUNT kept copies once more, and
 * "0 end" ends the program.
 */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long last;

__attribute__((noinline)) void march(long number)
{
	DTRACE_PROBE1(procession, march, number);
	last = number; /* this leaves room for a jump */
}

static void make_copy(const char *path)
{
	int from = open("/proc/self/exe", O_RDONLY);
	int to = open(path, O_WRONLY | O_CREAT | O_EXCL, 0755);

	if (from < 0 || to < 0 || sendfile(to, from, NULL, 1 << 30) <= 0)
		exit(2);
	close(from);
	close(to);
}

static void run(char *path, long number)
{
	char text[32];
	pid_t child;
	int status;

	snprintf(text, sizeof(text), "%ld", number);
	if (posix_spawn(&child, path, NULL, NULL, (char *[]){path, "-", text, NULL}, environ) ||
	    waitpid(child, &status, 0) != child || status)
		exit(3);
}

int main(int argc, char **argv)
{
	char line[64], *how, path[4096];
	long number = 0, kept = 0;

	if (argc > 2) {
		if (getenv("LINGER") && !fgets(line, sizeof(line), stdin))
			return 4;
		march(strtol(argv[2], NULL, 10));
		return 0;
	}
	while (fgets(line, sizeof(line), stdin)) {
		long count = strtol(line, &how, 10);

		if (*++how == 'e')
			break;
		for (long i = 0; i < count; i++, number++) {
			if (how[0] == 'd')
				snprintf(path, sizeof(path), "%s/deleted-%ld", argv[1], number);
			else
				snprintf(path, sizeof(path), "%s/kept-%ld", argv[1],
					 how[0] == 'k' ? kept++ : i);
			if (how[0] != 'a')
				make_copy(path);
			run(path, number);
			if (how[0] == 'd')
				unlink(path);
		}
		puts("done");
		fflush(stdout);
	}
	return 0;
}
