/*
 * host BACKEND (PID | COMMAND) PROBE...
 *
 * Makes one start under the saboteur and says how it went. At SIGUSR1 it stops, and says what it
 * has seen and what the tracer has left in it. A PROBE that starts with "+" is only raised. Each
 * report is a line on standard error, of words between tabs.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <sdtrace.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cues.h"

#define MOST_PROBES 8
#define MOST_DESCRIPTORS 256

#define REPORT(format, ...) dprintf(STDERR_FILENO, "@" format "\n", __VA_ARGS__)

struct host {
	struct sdtrace *tracer;
	struct sdtrace_probe *probes[MOST_PROBES];
	const char *step;
};

static int add_target(struct sdtrace *tracer, char *target)
{
	pid_t pid = (pid_t)strtol(target, NULL, 10);

	return pid ? sdtrace_attach(tracer, pid, NULL)
		   : sdtrace_spawn(tracer, (char *[]){target, NULL}, NULL);
}

static int start(struct host *host, char **words)
{
	struct sdtrace_options options = {.size = sizeof(options), .buffer_size = 64 << 10};

	while (strcmp(sdtrace_backend_name(options.backend), words[0]) != 0)
		options.backend++;
	host->step = "new";

	int result = sdtrace_new(&options, &host->tracer);

	for (size_t i = 0; result == 0 && i < MOST_PROBES && words[2 + i]; i++) {
		const char *text = words[2 + i];

		host->step = "add";
		result = *text == '+' ? sdtrace_raise(host->tracer, text + 1, &host->probes[i])
				      : sdtrace_add(host->tracer, text, &host->probes[i]);
	}
	if (result < 0)
		return result;
	host->step = "target";
	if ((result = add_target(host->tracer, words[1])) < 0)
		return result;
	host->step = "start";
	return sdtrace_start(host->tracer);
}

static void report_hit(const struct sdtrace_event *event)
{
	const struct sdtrace_field *field;

	REPORT("hit\t%s", event->site->name);
	for (size_t i = 0; (field = sdtrace_event_field(event, i)); i++)
		if (field->error)
			REPORT("unavailable\t%s\t%s", field->name, field->error);
		else
			REPORT("field\t%s\t%" PRId64, field->name, field->value.i64);
}

static void finish(const struct host *host)
{
	const struct sdtrace_event *event;
	const struct sdtrace_site *site;
	int result = sdtrace_stop(host->tracer);

	while (result >= 0 && (result = sdtrace_next(host->tracer, -1, &event)) > 0)
		if (event->type == SDTRACE_EVENT_HIT)
			report_hit(event);
		else if (event->type == SDTRACE_EVENT_WARNING)
			REPORT("warning\t%s", event->message);
	if (result < 0)
		REPORT("broken\t%s", sdtrace_error(host->tracer));
	for (size_t i = 0; i < MOST_PROBES; i++)
		for (size_t j = 0; (site = sdtrace_probe_site(host->probes[i], j)); j++)
			if (site->mechanism == SDTRACE_SITE_REFUSED)
				REPORT("refused\t%s\t%s", site->name, site->reason);
}

static int count_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

/* Both allocators keep anonymous memory, so those that are counted have a name. */
static int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[8192];
	int count = 0;

	while (fgets(line, sizeof(line), maps))
		count += strchr(line, '/') || strstr(line, "anon_inode");
	fclose(maps);
	return count;
}

static bool has_child(void)
{
	siginfo_t info;

	return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

int main(int argc, char **argv)
{
	int descriptors = count_descriptors(), mappings = count_mappings();
	long blocks = blocks_in_use();
	struct host host = {0};
	sigset_t go;

	if (argc < 4)
		return 2;
	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, NULL);

	cue(CUE_HOST);
	int result = start(&host, argv + 1);
	cue(CUE_END);

	REPORT("started\t%d\t%s\t%d\t%s", getpid(), host.step, -result, sdtrace_error(host.tracer));
	sigwaitinfo(&go, NULL);
	if (result == 0)
		finish(&host);
	sdtrace_free(host.tracer);
	REPORT("freed\t%d\t%d\t%ld\t%d", count_descriptors() - descriptors,
	       count_mappings() - mappings, blocks_in_use() - blocks, has_child());
	return 0;
}
