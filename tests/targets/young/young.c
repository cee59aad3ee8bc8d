/*
 * usage: young STEP...
 *
 * Takes the steps in turn, with as few system calls as it can, and says "done". `exec` and `spawn`
 * leave the rest to a new run of the program. Each step checks its own result.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "../target.h"

#define NOBODY 65534
#define WAIT_MS 400
#define EPOLL_FD 9

long visit(long number);

static char **rest; /* from the step that is being taken */
static char *program;

static void pause_for_a_line(void)
{
	char line[8];

	say("ready %d", getpid());
	hear(line, sizeof(line));
}

static void visit_next(void)
{
	static long visits;

	CHECK(visit(visits) == 3 * visits + 1);
	visits++;
}

static void let_attach(void)
{
	allow_tracers();
	pause_for_a_line();
}

static void load_plugin(void)
{
	CHECK(dlopen(getenv("PLUGIN"), RTLD_NOW));
}

/* ---- Processes and threads ---- */

static void await_success(pid_t child)
{
	int status;

	CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void exec_again(void)
{
	rest[0] = program;
	CHECK(execv(program, rest) == 0);
}

static void spawn_again(void)
{
	pid_t child;

	rest[0] = program;
	CHECK(posix_spawn(&child, program, NULL, NULL, rest, environ) == 0);
	await_success(child);
	_exit(0);
}

static void go_on_in_a_child(void)
{
	pid_t child = fork();

	if (child == 0)
		return;
	await_success(child);
	_exit(0);
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void run_a_thread(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, do_nothing, NULL) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
}

static void ask_to_be_traced(void)
{
	CHECK(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
}

/* ---- Restrictions ---- */

static void forbid(uint32_t first, uint32_t second)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, second, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = {COUNT_OF(steps), steps};

	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0);
}

/* An exec keeps this, so that a filter can be the first thing that the next program asks for. */
static void allow_filters(void)
{
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
}

static void forbid_memfd(void)
{
	forbid(SYS_memfd_create, SYS_memfd_create);
}

static void forbid_alarms(void)
{
	forbid(SYS_gettid, SYS_tgkill);
}

static void become_undumpable(void)
{
	CHECK(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0);
}

static void limit_memory(void)
{
	CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){64 << 20, 64 << 20}) == 0);
}

static void use_up_descriptors(void)
{
	while (dup(STDIN_FILENO) >= 0)
		continue;
}

static void leave_few_descriptors(void)
{
	const int limit = 300;

	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, limit}) == 0);
	use_up_descriptors();
	for (int fd = limit - 3; fd < limit; fd++)
		CHECK(close(fd) == 0);
}

/* The program's path is the last thing on the stack, but for a null pointer. */
static void clear_top_of_stack(void)
{
	char *path = (char *)getauxval(AT_EXECFN);

	memset(path, 0, strlen(path) + 1 + sizeof(void *));
}

static void give_up_root(void)
{
	CHECK(setuid(NOBODY) == 0);
}

/* ---- Calls ---- */

static void make_many_calls(void)
{
	for (int i = 0; i < 40; i++)
		CHECK(getppid() > 0);
}

/* A second call would give other descriptors. So does a memfd that a dying monitor has left. */
static void make_a_pipe(void)
{
	int lowest = dup(STDIN_FILENO), ends[2];

	CHECK(close(lowest) == 0 && pipe(ends) == 0);
	CHECK(ends[0] == lowest || fcntl(lowest, F_GET_SEALS) >= 0);
}

static void map_code(void)
{
	int fd = open(program, O_RDONLY);
	char wanted[64];
	const char *got = mmap(NULL, sizeof(wanted), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

	CHECK(got != MAP_FAILED && pread(fd, wanted, sizeof(wanted), 0) > 0);
	CHECK(memcmp(got, wanted, sizeof(wanted)) == 0);
}

/* i386's getpriority() is x86-64's gettimeofday(), and has an argument in ecx. */
static void call_as_i386(void)
{
#ifdef __x86_64__
	long result = 96, who = 0;

	__asm__ volatile("int $0x80" : "+a"(result), "+c"(who) : "b"(PRIO_PROCESS) : "memory");
	CHECK(who == 0 && result == 20 - getpriority(PRIO_PROCESS, 0));
#endif
}

static void wait_in_vain(void)
{
	struct epoll_event event;
	int64_t start = now_ns();

	say("ready %d", getpid());
	CHECK(epoll_wait(EPOLL_FD, &event, 1, WAIT_MS) == 0);
	CHECK(now_ns() - start >= WAIT_MS * 1000000L);
}

static void make_an_epoll(void)
{
	CHECK(dup2(epoll_create1(0), EPOLL_FD) == EPOLL_FD);
}

static void flood_a_fifo(void)
{
	static const char block[1 << 18];
	int fd = open("fifo", O_WRONLY);

	say("ready %d", getpid());
	CHECK(write(fd, block, sizeof(block)) == sizeof(block) && close(fd) == 0);
}

/* ---- Signals ---- */

static void on_signal(int signal)
{
	CHECK(signal == SIGUSR1);
	visit_next();
}

/* SIGURG is an error, since only a tracer would send it. */
static void catch_signals(void)
{
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

	CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGURG, &action, NULL) == 0);
}

static void block_signals(void)
{
	sigset_t all;

	CHECK(sigfillset(&all) == 0 && sigprocmask(SIG_BLOCK, &all, NULL) == 0);
}

static const struct scenario steps[] = {
	{"pause", pause_for_a_line},
	{"visit", visit_next},
	{"load", load_plugin},
	{"exec", exec_again},
	{"spawn", spawn_again},
	{"fork", go_on_in_a_child},
	{"thread", run_a_thread},
	{"traceme", ask_to_be_traced},
	{"nnp", allow_filters},
	{"no-memfd", forbid_memfd},
	{"no-alarms", forbid_alarms},
	{"undumpable", become_undumpable},
	{"crowd", leave_few_descriptors},
	{"fill", use_up_descriptors},
	{"clear", clear_top_of_stack},
	{"limit", limit_memory},
	{"setuid", give_up_root},
	{"many", make_many_calls},
	{"pipe", make_a_pipe},
	{"map", map_code},
	{"i386", call_as_i386},
	{"epoll", make_an_epoll},
	{"wait", wait_in_vain},
	{"flood", flood_a_fifo},
	{"catch", catch_signals},
	{"block", block_signals},
	{"attach", let_attach},
};

int main(int argc UNUSED, char **argv)
{
	program = argv[0];
	for (rest = argv + 1; *rest; rest++)
		CHECK(run_scenario(steps, COUNT_OF(steps), 2, rest - 1) == 0);
	say("done");
	return 0;
}
