/*
 * usage: late_hits fork|exec STEP
 *
 * A child that has hit no probe takes a step, and says "ready PID". For each line of input it then
 * fires test:late, and says how many SIGURG it has had.
 */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "target.h"

#define NOBODY 65534

MARKER(late);

static volatile sig_atomic_t urgent;

static void count(int number UNUSED)
{
	urgent++;
}

static void forbid_memfd(void)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_create, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = {COUNT_OF(steps), steps};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0);
}

static void fill_address_space(void)
{
	CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){64 << 20, 64 << 20}) == 0);
	while (mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
		continue;
}

static void use_up_descriptors(void)
{
	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){16, 16}) == 0);
	while (dup(0) >= 0)
		continue;
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

static void take(const char *step)
{
	pthread_t thread;

	if (strcmp(step, "seccomp") == 0)
		forbid_memfd();
	else if (strcmp(step, "undumpable") == 0)
		CHECK(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0);
	else if (strcmp(step, "address-space") == 0)
		fill_address_space();
	else if (strcmp(step, "descriptors") == 0)
		use_up_descriptors();
	else if (strcmp(step, "setuid") == 0)
		CHECK(setuid(NOBODY) == 0);
	else if (strcmp(step, "thread") == 0)
		CHECK(pthread_create(&thread, NULL, idle, NULL) == 0);
	else
		CHECK(strcmp(step, "none") == 0);
}

static int serve(const char *step)
{
	char line[8];

	CHECK(sigaction(SIGURG, &(struct sigaction){.sa_handler = count}, NULL) == 0);
	take(step);
	say("ready %d", getpid());
	for (long i = 0; hear(line, sizeof(line)); i++) {
		FIRE(late, i);
		say("%d", urgent);
	}
	return 0;
}

int main(int argc, char **argv)
{
	int status;

	CHECK(argc == 3);
	if (strcmp(argv[1], "serve") == 0)
		return serve(argv[2]);

	pid_t child = fork();

	if (child == 0 && strcmp(argv[1], "exec") == 0)
		execl(argv[0], argv[0], "serve", argv[2], NULL);
	if (child == 0)
		return serve(argv[2]);
	CHECK(waitpid(child, &status, 0) == child && status == 0);
	return 0;
}
