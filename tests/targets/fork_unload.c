/*
 * fork_unload PLUGIN (first | second): that thread forks, and then the other one unloads the
 * plugin, which lives on in the child. The test keeps the monitor stopped, so that it hears of both
 * at once.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "target.h"

static int (*call)(long count);
static volatile long forker;
static int status = -1;
static char *start, *end;

static void *fork_and_call(void *unused)
{
	char line[16];

	CHECK(hear(line, sizeof(line)));
	forker = thread_id();

	pid_t child = fork();

	if (child == 0)
		_exit(call(1) == 1 ? 0 : CHECK_FAILED);
	CHECK(waitpid(child, &status, 0) == child);
	return unused;
}

static bool has_forked(void)
{
	char path[64], byte;

	snprintf(path, sizeof(path), "/proc/self/task/%ld/children", forker);

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool found = read(fd, &byte, 1) == 1;

	close(fd);
	return found;
}

/* The second half of a dlclose(). The first would wait for the monitor. */
static void *unload(void *unused)
{
	while (!has_forked())
		sched_yield();
	CHECK(munmap(start, (size_t)(end - start)) == 0);
	((void (*)(void))_r_debug.r_brk)();
	return unused;
}

int main(int argc, char **argv)
{
	void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
	struct dl_find_object found;
	pthread_t second;

	allow_tracers();
	CHECK(library && (call = (int (*)(long))dlsym(library, "plugin_run")));
	CHECK(_dl_find_object((void *)call, &found) == 0);
	start = found.dlfo_map_start;
	end = found.dlfo_map_end;

	bool first_forks = strcmp(argv[2], "first") == 0;

	CHECK(pthread_create(&second, NULL, first_forks ? unload : fork_and_call, NULL) == 0);
	say("ready");
	(first_forks ? fork_and_call : unload)(NULL);
	CHECK(pthread_join(second, NULL) == 0);
	say("status %d", status);
	_exit(0); /* exit() would run the plugin's destructor */
}
