/* Loading and unloading builds of plugin.c. The commands act on the one loaded last. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "puppet.h"

static void *handles[16];
static size_t handle_count;

static void keep(void *handle)
{
	CHECK(handle_count < COUNT_OF(handles));
	if (handle)
		handles[handle_count++] = handle;
	say("%s", handle ? "loaded" : "failed");
}

static void load(const char *path)
{
	keep(dlopen(path, RTLD_NOW));
}

#ifdef __GLIBC__
static void load_in_namespace(const char *path)
{
	keep(dlmopen(LM_ID_NEWLM, path, RTLD_NOW));
}
#endif

static void load_from_memory(const char *path)
{
	int file = open(path, O_RDONLY | O_CLOEXEC);
	int memory = memfd_create("plugin", MFD_CLOEXEC);
	char name[64];

	CHECK(file >= 0 && memory >= 0);
	CHECK(sendfile(memory, file, NULL, 1 << 30) > 0);
	close(file);
	CHECK(snprintf(name, sizeof(name), "/proc/self/fd/%d", memory) > 0);
	load(name);
}

static void unload(const char *argument UNUSED)
{
	CHECK(handle_count > 0 && dlclose(handles[--handle_count]) == 0);
	say("unloaded");
}

/* Answers with the library's semaphore. */
static void call(const char *count)
{
	CHECK(handle_count > 0);

	int (*run)(long) = (int (*)(long))dlsym(handles[handle_count - 1], "plugin_run");

	CHECK(run != NULL);
	say("%d", run(number(count)));
}

/* Maps a file as data, as a linker or a debugger does, and compares that view with the file. */
static void view(const char *path)
{
	int file = open(path, O_RDONLY | O_CLOEXEC);
	size_t size = (size_t)lseek(file, 0, SEEK_END);
	char *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
	char *copy = malloc(size);

	CHECK(mapped != MAP_FAILED && copy);
	CHECK(pread(file, copy, size, 0) == (ssize_t)size);
	/* Loading a library makes a tracer look at the mappings again. */
	CHECK(dlopen("libm.so.6", RTLD_NOW) != NULL);
	say("%s", memcmp(mapped, copy, size) == 0 ? "same" : "changed");
	free(copy);
	close(file);
}

extern volatile unsigned short test_guarded_semaphore __attribute__((visibility("hidden")));

/* This is odd while a probe is being removed, when a new library need not get it any more. */
static _Atomic long removals;

static void note_removal(UNUSED const char *argument)
{
	say("%ld", ++removals);
}

/* A probe that has raised the program's semaphore must have raised the library's too. */
static void *reload(void *path)
{
	for (;;) {
		long before = removals;
		void *handle = dlopen(path, RTLD_NOW);
		int (*run)(long) = handle ? (int (*)(long))dlsym(handle, "plugin_run") : NULL;

		CHECK(run && (!ENABLED(guarded) || run(0) || before % 2 || removals != before));
		CHECK(dlclose(handle) == 0);
		end_turn();
	}
}

static void keep_reloading(const char *path)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, reload, strdup(path)) == 0);
	say("started");
}

const struct command library_commands[] = {
	{"dlopen", load},
#ifdef __GLIBC__
	{"dlmopen", load_in_namespace},
#endif
	{"memfd", load_from_memory},
	{"dlclose", unload},
	{"keep-reloading", keep_reloading},
	{"removal", note_removal},
	{"call", call},
	{"view", view},
	{NULL, NULL},
};
