/*
 * A program that makes a tracer's life hard, on command. Each command is answered with a line.
 *
 *	fire COUNT		hits with right results, half in a new thread if it may have one
 *	scribble PART SEED	overwrites a part of the rings with noise, or for seed 0 with zeroes
 *	forbid NUMBER		a seccomp filter that kills for that system call
 *	confine			one that kills for all but reading, writing and ending
 *	strict			seccomp's strict mode, which also takes the cycle counter away
 *	limit BYTES, take BYTES	leaves only so much address space; maps so much
 *	swap PATH		a twin that shares the descriptors puts this file in any new one
 *	remember TEXT		a hit with that text, which is then wiped
 *	seek REVERSED		how many shared mappings have that text
 */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "commands.h"

MARKER(hostile);

long triple(long value);
long triple_twice(long value);

static bool is_alone;

__attribute__((noipa)) long triple(long value)
{
	return value * 3;
}

__attribute__((noipa)) long triple_twice(long value)
{
	return value * 9;
}

static void *fire_some(void *count)
{
	for (long i = 0; i < *(long *)count; i++) {
		FIRE(hostile, i, "a few words");
		CHECK(triple(i) == i * 3 && triple_twice(i) == i * 9);
	}
	return NULL;
}

static long fire(char *argument)
{
	long half = number(argument) / 2;
	pthread_t thread;

	fire_some(&half);
	if (is_alone)
		fire_some(&half);
	else
		CHECK(pthread_create(&thread, NULL, fire_some, &half) == 0 &&
		      pthread_join(thread, NULL) == 0);
	return 2 * half;
}

struct span {
	char *start, *end;
};

static bool next_mapping(FILE *maps, const char *with, struct span *out)
{
	char line[512];

	while (fgets(line, sizeof(line), maps))
		if (strstr(line, with) && sscanf(line, "%p-%p", &out->start, &out->end) == 2)
			return true;
	return false;
}

/* A batch of rings starts with a page of control blocks. */
static long scribble(char *argument)
{
	const size_t page = (size_t)getpagesize();
	const struct {
		const char *name;
		size_t start, end;
	} parts[] = {
		{"controls", 0, page},
		{"records", page, SIZE_MAX},
		{"everything", 0, SIZE_MAX},
	};
	FILE *maps = fopen("/proc/self/maps", "re");
	unsigned int seed = (unsigned int)number(strchr(argument, ' '));
	bool with_noise = seed, is_sparse = seed % 2;
	long written = 0;
	char line[512], access[8];
	struct span rings;

	CHECK(maps);
	while (fgets(line, sizeof(line), maps)) {
		if (!strstr(line, "sdtrace-rings") ||
		    sscanf(line, "%p-%p %7s", &rings.start, &rings.end, access) != 3 ||
		    access[1] != 'w')
			continue;
		for (size_t i = 0; i < COUNT_OF(parts); i++)
			for (size_t at = parts[i].start;
			     at < parts[i].end && rings.start + at < rings.end &&
			     strncmp(argument, parts[i].name, 5) == 0;
			     at++, written++)
				if (!is_sparse || rand_r(&seed) % 16 == 0)
					rings.start[at] = (char)(with_noise ? rand_r(&seed) : 0);
	}
	fclose(maps);
	CHECK(written);
	return 0;
}

#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define IF_IS(number, action) \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (number), 0, 1), BPF_STMT(BPF_RET | BPF_K, (action))

static long install(struct sock_filter *code, unsigned short length)
{
	is_alone = true;
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	return prctl(PR_SET_SECCOMP, code ? SECCOMP_MODE_FILTER : SECCOMP_MODE_STRICT,
		     code ? &(struct sock_fprog){length, code} : NULL, 0, 0);
}

static long forbid(char *argument)
{
	struct sock_filter code[] = {LOAD_NUMBER,
				     IF_IS((uint32_t)number(argument), SECCOMP_RET_KILL_PROCESS),
				     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};

	return install(code, COUNT_OF(code));
}

static long confine(char *argument UNUSED)
{
	struct sock_filter code[] = {LOAD_NUMBER, IF_IS(SYS_read, SECCOMP_RET_ALLOW),
				     IF_IS(SYS_write, SECCOMP_RET_ALLOW),
				     IF_IS(SYS_exit, SECCOMP_RET_ALLOW),
				     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};

	return install(code, COUNT_OF(code));
}

static long strict(char *argument UNUSED)
{
	return install(NULL, 0);
}

static long limit(char *argument)
{
	char text[64] = "";
	int fd = open("/proc/self/statm", O_RDONLY);

	CHECK(read(fd, text, sizeof(text) - 1) > 0 && close(fd) == 0);

	rlim_t most = (rlim_t)(number(text) * getpagesize() + number(argument));

	is_alone = true;
	return setrlimit(RLIMIT_AS, &(struct rlimit){most, most});
}

static long take(char *argument)
{
	size_t size = (size_t)number(argument);
	void *memory = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return memory == MAP_FAILED ? -1 : munmap(memory, size);
}

static long swap(char *path)
{
	int file = open(path, O_RDONLY), next = dup(file);

	CHECK(next > 0 && close(next) == 0);
	if (syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0) == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (;;)
			if (fcntl(next, F_GETFD) == FD_CLOEXEC)
				dup2(file, next);
	}
	return 0;
}

static long remember(char *text)
{
	FIRE(hostile, -1L, text);
	explicit_bzero(text, strlen(text));
	return 0;
}

static long seek(char *reversed)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	size_t length = strlen(reversed);
	char text[64];
	long found = 0;

	for (size_t i = 0; i < length; i++)
		text[i] = reversed[length - 1 - i];
	for (struct span shared; next_mapping(maps, "w-s ", &shared);)
		found += memmem(shared.start, (size_t)(shared.end - shared.start), text, length) !=
			 NULL;
	fclose(maps);
	return found;
}

/* The child takes over the input until it is told to quit. */
static long fork_child(char *argument UNUSED)
{
	int status = 0;

	if (fork() > 0)
		CHECK(wait(&status) > 0);
	return status;
}

static long quit(char *argument UNUSED)
{
	return syscall(SYS_exit, 0);
}

int main(void)
{
	static const struct command commands[] = {
		{"fire", fire},		{"scribble", scribble}, {"forbid", forbid},
		{"confine", confine},	{"strict", strict},	{"limit", limit},
		{"take", take},		{"swap", swap},		{"seek", seek},
		{"remember", remember}, {"fork", fork_child},	{"quit", quit},
	};

	obey(commands, COUNT_OF(commands));
	return (int)quit(NULL);
}
