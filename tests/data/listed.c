/*
 * A program or library to be listed. As a program it obeys its arguments in order, says "ready",
 * and waits for the end of its input.
 */
#define _SDT_HAS_SEMAPHORES 1

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/sendfile.h>
#include <unistd.h>

#ifndef PROVIDER
#define PROVIDER program
#endif
#define PASTE(provider, name) provider##_##name##_semaphore
#define SEMAPHORE(provider, name) PASTE(provider, name)
#define MARK(provider, name, value) STAP_PROBE1(provider, name, value)
#define HIDDEN __attribute__((visibility("hidden")))

HIDDEN volatile unsigned short SEMAPHORE(PROVIDER, raised) __attribute__((section(".probes")));
HIDDEN volatile unsigned short SEMAPHORE(PROVIDER, idle__one); /* in .bss */

__attribute__((constructor)) static void raise_semaphore(void)
{
	SEMAPHORE(PROVIDER, raised) += 3;
}

void fire(int small, long large)
{
	MARK(PROVIDER, raised, small); /* the line of raised */
	MARK(PROVIDER, idle__one, large);
}

static void check(int condition, const char *what)
{
	if (!condition) {
		perror(what);
		exit(1);
	}
}

static int copy_to_memfd(const char *path)
{
	int from = open(path, O_RDONLY), to = memfd_create("in memory", 0);

	check(from >= 0 && to >= 0 && sendfile(to, from, NULL, 1 << 30) > 0, path);
	close(from);
	return to;
}

static void *serve(void *unused)
{
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
	exit(0);
	return unused;
}

static void obey(const char *verb, const char *noun)
{
	char path[64];
	pthread_t thread;

	if (strcmp(verb, "load") == 0) {
		check(dlopen(noun, RTLD_NOW) != NULL, noun);
	} else if (strcmp(verb, "hold") == 0) {
		check(open(noun, O_RDONLY) >= 0, noun);
	} else if (strcmp(verb, "memfd") == 0) {
		snprintf(path, sizeof(path), "/proc/self/fd/%d", copy_to_memfd(noun));
		check(dlopen(path, RTLD_NOW) != NULL, noun);
	} else if (strcmp(verb, "jit") == 0) {
		int fd = copy_to_memfd(noun), code = PROT_READ | PROT_EXEC;

		check(mmap(NULL, 1, code, MAP_SHARED, fd, 0) != MAP_FAILED, noun);
		check(mmap(NULL, 1, code, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED, noun);
		close(fd);
	} else if (strcmp(verb, "chroot") == 0) {
		check(chroot(noun) == 0, noun);
	} else if (strcmp(verb, "become") == 0) {
		uid_t id = (uid_t)strtol(noun, NULL, 10);

		check(setgid(id) == 0 && setuid(id) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0, noun);
	} else if (strcmp(verb, "dumpable") == 0) {
		check(prctl(PR_SET_DUMPABLE, strtol(noun, NULL, 10)) == 0, noun);
	} else {
		check(strcmp(verb, "leave") == 0 && pthread_create(&thread, NULL, serve, NULL) == 0,
		      verb);
		pthread_exit(NULL);
	}
}

int main(int argc, char **argv)
{
	/* Where Yama is on, only this lets a sibling read the semaphores. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	for (int i = 1; i + 1 < argc; i += 2)
		obey(argv[i], argv[i + 1]);
	serve(NULL);
}
