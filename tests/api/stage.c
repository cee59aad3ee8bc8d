#include "stage.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

void give_up(const char *file, int line, const char *why)
{
	printf("\n%s:%d: giving up: %s\n", file, line, why);
	fflush(stdout);
	_exit(1);
}

char *setting(const char *name)
{
	char *value = getenv(name);

	if (!value)
		give_up(name, 0, "not set; run this through tests/tools/run.py test_api");
	return value;
}

enum sdtrace_backend backend_under_test(void)
{
	for (enum sdtrace_backend backend = 0;; backend++) {
		const char *name = sdtrace_backend_name(backend);

		REQUIRE(name);
		if (strcmp(name, setting("BACKEND")) == 0)
			return backend;
	}
}

bool kernel_is_under_test(void)
{
	return backend_under_test() == SDTRACE_BACKEND_TRACEFS ||
	       backend_under_test() == SDTRACE_BACKEND_PERF;
}

struct sdtrace *tracer_new(const struct sdtrace_options *options)
{
	struct sdtrace_options all = options ? *options : (struct sdtrace_options){0};
	struct sdtrace *tracer;

	all.size = sizeof(all);
	all.backend = backend_under_test();
	REQUIRE(sdtrace_new(&all, &tracer) == 0);
	return tracer;
}

static bool becomes_readable(int fd, int timeout_ms)
{
	int ready;

	do
		ready = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms);
	while (ready < 0 && errno == EINTR);
	return ready == 1;
}

/* Returns false at the end of the output. */
static bool read_line(const struct puppet *puppet, char *line, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		REQUIRE(becomes_readable(puppet->output, DEADLINE_MS));
		if (read(puppet->output, &line[i], 1) != 1)
			break;
		if (line[i] == '\n') {
			line[i] = '\0';
			return true;
		}
	}
	return false;
}

/* The puppet's own ends of the pipes go to `stdio`. */
static struct puppet make_pipes(int stdio[3])
{
	int input[2], output[2];

	REQUIRE(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0);
	stdio[0] = input[0];
	stdio[1] = output[1];
	stdio[2] = -1;
	return (struct puppet){.input = input[1], .output = output[0]};
}

struct puppet puppet_run(void)
{
	char *argv[] = {setting("PUPPET"), NULL};
	posix_spawn_file_actions_t actions;
	int stdio[3];
	struct puppet puppet = make_pipes(stdio);

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, stdio[0], STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, stdio[1], STDOUT_FILENO);
	REQUIRE(posix_spawn(&puppet.pid, argv[0], &actions, NULL, argv, environ) == 0);
	posix_spawn_file_actions_destroy(&actions);
	close(stdio[0]);
	close(stdio[1]);
	puppet_greet(&puppet);
	return puppet;
}

struct puppet puppet_spawn(struct sdtrace *tracer, struct sdtrace_spawn_options options)
{
	char *argv[] = {setting("PUPPET"), NULL};
	int stdio[3];
	struct puppet puppet = make_pipes(stdio);

	options.size = sizeof(options);
	options.stdio = stdio;
	MUST(tracer, sdtrace_spawn(tracer, argv, &options));
	close(stdio[0]);
	close(stdio[1]);
	puppet.pid = sdtrace_spawned_pid(tracer);
	REQUIRE(puppet.pid > 0);
	return puppet;
}

pid_t puppet_greet(const struct puppet *puppet)
{
	char line[128];

	REQUIRE(read_line(puppet, line, sizeof(line)) && strncmp(line, "ready ", 6) == 0);
	return (pid_t)strtol(line + 6, NULL, 10);
}

void puppet_tell(const struct puppet *puppet, const char *command)
{
	REQUIRE(dprintf(puppet->input, "%s\n", command) > 0);
}

long puppet_ask(const struct puppet *puppet, const char *command)
{
	char line[128];

	puppet_tell(puppet, command);
	if (!read_line(puppet, line, sizeof(line)))
		give_up(command, 0, "the puppet ended without an answer");
	return strtol(line, NULL, 10);
}

void puppet_dismiss(struct puppet *puppet)
{
	char line[128];

	close(puppet->input);
	REQUIRE(!read_line(puppet, line, sizeof(line)));
	close(puppet->output);
}

void puppet_finish(struct puppet *puppet)
{
	int status;

	REQUIRE(status_number(puppet->pid, "TracerPid") == 0);
	REQUIRE(!code_is_patched(puppet->pid));
	REQUIRE(puppet_ask(puppet, "semaphore") == 0);
	puppet_ask(puppet, "fire 1");
	puppet_dismiss(puppet);
	REQUIRE(has_ended(puppet->pid));
	REQUIRE(waitpid(puppet->pid, &status, 0) == puppet->pid && status == 0);
}

hit_set puppet_fire(const struct puppet *puppet, int count)
{
	char command[32];

	snprintf(command, sizeof(command), "fire %d", count);

	long end = puppet_ask(puppet, command);

	REQUIRE(count > 0 && count <= end && end < 64);
	return (((hit_set)1 << count) - 1) << (end - count);
}

struct sdtrace_probe *watch(struct sdtrace *tracer, const char *text, hit_set *seen)
{
	struct sdtrace_probe *probe;

	*seen = 0;
	MUST(tracer, sdtrace_add(tracer, text, &probe));
	sdtrace_probe_set_user(probe, seen);
	return probe;
}

void collect(const struct sdtrace_event *event)
{
	REQUIRE(event->type != SDTRACE_EVENT_LOST);
	if (event->type != SDTRACE_EVENT_HIT)
		return;

	hit_set *seen = event->user;
	int64_t number = sdtrace_event_int(event, 0);

	REQUIRE(seen && number >= 0 && number < 64);
	REQUIRE(!(*seen >> number & 1));
	*seen |= (hit_set)1 << number;
}

const struct sdtrace_event *collect_until(struct sdtrace *tracer, enum sdtrace_event_type type)
{
	const struct sdtrace_event *event;

	do {
		REQUIRE(sdtrace_next(tracer, DEADLINE_MS, &event) == 1);
		collect(event);
	} while (event->type != type);
	return event;
}

void collect_rest(struct sdtrace *tracer)
{
	const struct sdtrace_event *event;
	int result;

	while ((result = sdtrace_next(tracer, DEADLINE_MS, &event)) == 1)
		collect(event);
	MUST(tracer, result);
}

void stop_and_free(struct sdtrace *tracer)
{
	MUST(tracer, sdtrace_stop(tracer));
	collect_rest(tracer);
	sdtrace_free(tracer);
}

static FILE *open_proc(pid_t pid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);

	FILE *file = fopen(path, "re");

	REQUIRE(file);
	return file;
}

long status_number(pid_t pid, const char *key)
{
	FILE *status = open_proc(pid, "status");
	char line[4096];

	do
		REQUIRE(fgets(line, sizeof(line), status));
	while (strncmp(line, key, strlen(key)) != 0);
	fclose(status);
	return strtol(line + strlen(key) + 1, NULL, 10);
}

/* Waits for that, up to the deadline. */
bool has_ended(pid_t pid)
{
	int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (fd < 0)
		return errno == ESRCH;

	bool ended = becomes_readable(fd, DEADLINE_MS);

	close(fd);
	return ended;
}

static bool differs_from_file(FILE *memory, const char *maps_line, const char *path)
{
	char *next;
	off_t start = strtoll(maps_line, &next, 16);
	off_t end = strtoll(next + 1, &next, 16);
	off_t file_offset = strtoll(next + strlen(" r-xp "), NULL, 16);
	int file = open(path, O_RDONLY | O_CLOEXEC);
	char wanted[4096], got[4096];
	bool differs = false;

	for (off_t at = 0; at < end - start && !differs; at += (off_t)sizeof(got)) {
		ssize_t size = pread(file, wanted, sizeof(wanted), file_offset + at);

		REQUIRE(size >= 0 && pread(fileno(memory), got, (size_t)size, start + at) == size);
		differs = memcmp(got, wanted, (size_t)size) != 0;
	}
	close(file);
	return differs;
}

/* Looks at the program alone: a tracer may keep a hook in the loader while nothing is probed. */
bool code_is_patched(pid_t pid)
{
	FILE *maps = open_proc(pid, "maps"), *memory = open_proc(pid, "mem");
	const char *path = setting("PUPPET");
	char line[PATH_MAX + 128];
	bool found = false, patched = false;

	while (fgets(line, sizeof(line), maps)) {
		if (strstr(line, " r-xp ") && strstr(line, path)) {
			found = true;
			patched |= differs_from_file(memory, line, path);
		}
	}
	fclose(maps);
	fclose(memory);
	REQUIRE(found);
	return patched;
}
