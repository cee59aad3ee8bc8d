/*
 * A program that minds its memory, on command. Each command is answered with a number.
 *
 *	fire HITS		numbered hits, flat out
 *	crowd THREADS HITS	so many threads, alive together, fire with a nap after each hundred
 *	idle THREADS		starts threads that never fire
 *	lock			mlockall(), of present and future mappings
 *	limit BYTES, take BYTES	leaves only so much address space; maps so much
 *	forbid			a seccomp filter that kills for mremap
 *	hide HOW		SIGSEGV gets a handler and is blocked, or is ignored
 *	point			hits with pointers at and around a page without access
 *	revoke			a hit with a readable page, which then loses its access
 *	retry			a hit with that page again
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "commands.h"

MARKER(work);
MARKER(pointer);

static pthread_barrier_t together;
static long hits_each, next_number;
static char *revoked;

static long fire(char *argument)
{
	long hits = number(argument);

	for (long i = 0; i < hits; i++)
		FIRE(work, next_number + i);
	next_number += hits;
	return hits;
}

static pthread_t start_thread(void *(*body)(void *))
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	CHECK(pthread_create(&thread, &small, body, NULL) == 0);
	return thread;
}

static void *member(void *unused UNUSED)
{
	for (pthread_barrier_wait(&together); hits_each; pthread_barrier_wait(&together)) {
		for (long i = 0; i < hits_each; i++) {
			FIRE(work, i);
			if (i % 100 == 99)
				usleep(100);
		}
		pthread_barrier_wait(&together);
	}
	return NULL;
}

/* It answers while the threads still have their rings. They end at any line but "again". */
static long crowd(char *argument)
{
	long count = strtol(argument, &argument, 0);
	pthread_t *threads = calloc((size_t)count, sizeof(*threads));
	char line[16];

	hits_each = number(argument);
	CHECK(threads && pthread_barrier_init(&together, NULL, (unsigned int)count + 1) == 0);
	for (long i = 0; i < count; i++)
		threads[i] = start_thread(member);
	do {
		pthread_barrier_wait(&together);
		pthread_barrier_wait(&together);
		say("%ld", count * hits_each);
	} while (hear(line, sizeof(line)) && strcmp(line, "again") == 0);
	hits_each = 0;
	pthread_barrier_wait(&together);
	for (long i = 0; i < count; i++)
		CHECK(pthread_join(threads[i], NULL) == 0);
	free(threads);
	return 0;
}

static void *sleeper(void *unused UNUSED)
{
	for (;;)
		pause();
	return NULL;
}

static long idle(char *argument)
{
	for (long i = number(argument); i > 0; i--)
		start_thread(sleeper);
	return 0;
}

static long lock(char *argument UNUSED)
{
	return mlockall(MCL_CURRENT | MCL_FUTURE) == 0 ? 0 : -errno;
}

static long limit(char *argument)
{
	rlim_t most = (rlim_t)number(argument);

	return setrlimit(RLIMIT_AS, &(struct rlimit){most, most});
}

static long take(char *argument)
{
	size_t size = (size_t)number(argument);
	void *memory = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return memory == MAP_FAILED ? -errno : munmap(memory, size);
}

static long forbid(char *argument UNUSED)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mremap, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){COUNT_OF(code), code}, 0, 0);
}

static void on_fault(int signal UNUSED)
{
	_exit(CHECK_FAILED);
}

static long hide(char *how)
{
	sigset_t faults;

	sigemptyset(&faults);
	sigaddset(&faults, SIGSEGV);
	if (strcmp(how, "ignored") == 0)
		return signal(SIGSEGV, SIG_IGN) == SIG_ERR;
	signal(SIGSEGV, on_fault);
	return sigprocmask(SIG_BLOCK, &faults, NULL);
}

static NOINLINE void show(const char *pointer)
{
	FIRE(pointer, pointer);
}

static char *map_pages(size_t count)
{
	char *pages = mmap(NULL, count * (size_t)getpagesize(), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(pages != MAP_FAILED);
	return memset(pages, 'x', count * (size_t)getpagesize());
}

/* Returns the address of the page without access. */
static long point(char *argument UNUSED)
{
	size_t page = (size_t)getpagesize();
	char *pages = map_pages(3), *hole = pages + 2 * page;

	CHECK(mprotect(hole, page, PROT_NONE) == 0);
	pages[page + 20] = '\0';
	for (int i = 0; i < 2; i++) { /* the second time, the readable pages are known */
		show(pages + page - 3);
		show(hole - 16);
		show(hole - 3);
		show(hole);
		show((char *)-4096L); /* NOLINT: the kernel's */
	}
	return (long)hole;
}

static long revoke_page(char *argument UNUSED)
{
	revoked = map_pages(1);
	revoked[20] = '\0';
	show(revoked);
	return mprotect(revoked, (size_t)getpagesize(), PROT_NONE);
}

static long retry(char *argument UNUSED)
{
	show(revoked);
	return 0;
}

int main(void)
{
	static const struct command commands[] = {
		{"fire", fire},	  {"crowd", crowd},	   {"idle", idle},     {"lock", lock},
		{"limit", limit}, {"take", take},	   {"forbid", forbid}, {"hide", hide},
		{"point", point}, {"revoke", revoke_page}, {"retry", retry},
	};

	obey(commands, COUNT_OF(commands));
	return 0;
}
