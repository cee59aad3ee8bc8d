/* Programs that do unusual things to themselves. Each checks that it fares as it would untraced. */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "target.h"

#define SKIPPED 77
#define PAGE 4096
#define LARGE (4 << 20)

/* Opaque, so that no call of them is optimised away or cloned. */
#define PROBED __attribute__((noipa))

MARKER(step);

extern char etext[];
extern char __executable_start[]; /* NOLINT: the linker's name */

static volatile long sink;
static unsigned char sent[LARGE], received[LARGE];
static int ends[2];

PROBED void work(long amount);
PROBED void store(int *place);
PROBED int first_of(const char *text);

void work(long amount)
{
	sink += amount;
}

void store(int *place)
{
	*place = 1;
}

int first_of(const char *text)
{
	return text[0];
}

static void wait_for_word(void)
{
	char line[16];

	CHECK(hear(line, sizeof(line)));
}

static pthread_t start_thread(void *(*run)(void *))
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, run, NULL) == 0);
	return thread;
}

/* ---- Transfers that block half way ---- */

static void fill(void)
{
	for (size_t i = 0; i < LARGE; i++)
		sent[i] = (unsigned char)(i % 251);
	allow_tracers();
	work(1);
}

static void *drain_when_told(void *unused UNUSED)
{
	wait_for_word();
	for (ssize_t done = 0, got; done < LARGE; done += got)
		CHECK((got = read(ends[0], received + done, (size_t)(LARGE - done))) > 0);
	return NULL;
}

static void write_large(void)
{
	pthread_t reader = start_thread(drain_when_told);

	fill();
	say("pid %d", getpid());
	CHECK(write(ends[1], sent, LARGE) == LARGE);
	CHECK(pthread_join(reader, NULL) == 0 && memcmp(sent, received, LARGE) == 0);
}

static void to_pipe(void)
{
	CHECK(pipe(ends) == 0);
	write_large();
}

static void to_socket(void)
{
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	write_large();
}

static void *send_rest_when_told(void *unused UNUSED)
{
	wait_for_word();
	CHECK(write(ends[1], sent + 100, 900) == 900);
	return NULL;
}

static void from_socket(void)
{
	fill();
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], sent, 100) == 100);
	start_thread(send_rest_when_told);
	say("pid %d", getpid());
	CHECK(recv(ends[0], received, 1000, MSG_WAITALL) == 1000 && !memcmp(sent, received, 1000));
}

static void *close_when_told(void *unused UNUSED)
{
	wait_for_word();
	close(ends[0]);
	return NULL;
}

static void to_closing_pipe(void)
{
	fill();
	signal(SIGPIPE, SIG_IGN);
	CHECK(pipe(ends) == 0);
	start_thread(close_when_told);
	say("pid %d", getpid());
	CHECK(write(ends[1], sent, LARGE) == fcntl(ends[1], F_GETPIPE_SZ));
}

static void do_nothing(int number UNUSED)
{
}

static void to_pipe_until_handler(void)
{
	fill();
	signal(SIGUSR1, do_nothing);
	CHECK(pipe(ends) == 0);
	say("pid %d", getpid());
	CHECK(write(ends[1], sent, LARGE) == fcntl(ends[1], F_GETPIPE_SZ));
}

/* ---- Code and memory ---- */

static void load_a_library(void)
{
	double (*cube_root)(double) =
		(double (*)(double))dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt");

	CHECK(cube_root && cube_root(8) == 2);
}

/* As programs do that put their code on huge pages. */
static void moved_code(void)
{
	size_t size = (size_t)(etext - __executable_start + PAGE - 1) / PAGE * PAGE;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	work(1);
	memcpy(copy, __executable_start, size);
	CHECK(mprotect(copy, size, PROT_READ | PROT_EXEC) == 0);
	CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, __executable_start) !=
	      MAP_FAILED);
	load_a_library();
	work(1);
	say("moved");
	wait_for_word();
	work(1);
}

static int *guarded;

static void unguard(int number UNUSED)
{
	mprotect(guarded, PAGE, PROT_READ | PROT_WRITE); /* NOLINT: a plain system call */
}

/* As a collector's write barrier does. */
static void retried_fault(void)
{
	guarded = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	signal(SIGSEGV, unguard);
	for (int i = 0; i < 10; i++) {
		CHECK(mprotect(guarded, PAGE, PROT_READ) == 0);
		store(guarded);
	}
}

static int faults;
static char *missing;

static void *supply_page(void *unused UNUSED)
{
	static char page[PAGE] = "hello";
	struct uffdio_copy copy = {.dst = (uintptr_t)missing, .src = (uintptr_t)page, .len = PAGE};
	struct uffd_msg message;

	CHECK(read(faults, &message, sizeof(message)) > 0);
	work(1);
	CHECK(ioctl(faults, UFFDIO_COPY, &copy) == 0);
	return NULL;
}

static void supplied_page(void)
{
	faults = (int)syscall(SYS_userfaultfd, 0);
	if (faults < 0)
		exit(SKIPPED);
	missing = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	struct uffdio_register range = {.range = {(uintptr_t)missing, PAGE},
					.mode = UFFDIO_REGISTER_MODE_MISSING};

	CHECK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
	CHECK(ioctl(faults, UFFDIO_REGISTER, &range) == 0);
	start_thread(supply_page);
	CHECK(first_of(missing) == 'h');
}

/* ---- Signals, filters and threads ---- */

static pthread_t first_thread;
static atomic_bool finished;

static void *send_traps(void *unused UNUSED)
{
	for (long seen = -1; !finished; seen = sink)
		if (sink != seen)
			pthread_kill(first_thread, SIGTRAP);
	return NULL;
}

static void own_traps(void)
{
	struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_NODEFER};

	CHECK(sigaction(SIGTRAP, &action, NULL) == 0);
	first_thread = pthread_self();
	start_thread(send_traps);
	for (int i = 0; i < 5000; i++)
		work(1);
	finished = true;
	CHECK(sink == 5000);
}

static void forbid(unsigned int call, unsigned int action)
{
	struct sock_filter program[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		    &(struct sock_fprog){COUNT_OF(program), program}) == 0);
}

static void late_filter(void)
{
	forbid(SYS_tgkill, SECCOMP_RET_ERRNO | EPERM);
	load_a_library();
}

static bool loads_first;

static void *fire_when_told(void *unused UNUSED)
{
	allow_tracers();
	say("ready");
	wait_for_word();
	if (loads_first)
		load_a_library();
	for (int i = 0; i < 3; i++)
		FIRE(step, i);
	exit(0);
}

static void filter_on_memfd(void)
{
	forbid(SYS_memfd_create, SECCOMP_RET_KILL_PROCESS);
	fire_when_told(NULL);
}

static void filter_on_reboot(void)
{
	forbid(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
	fire_when_told(NULL);
}

/* A filter binds only the thread that installs it. */
static void *confine_one_thread(void *unused UNUSED)
{
	forbid(SYS_tgkill, SECCOMP_RET_KILL_PROCESS);
	loads_first = true;
	return fire_when_told(NULL);
}

static void filter_on_second_thread(void)
{
	CHECK(pthread_join(start_thread(confine_one_thread), NULL) == 0);
}

/* As Wine does: a system call from anywhere but the C library raises SIGSYS. */
static void dispatched_calls(void)
{
	const int set_dispatch = 59, on = 1;
	char *start = dlsym(RTLD_NEXT, "read"), *end = start;
	Dl_info library, other;

	CHECK(dladdr(start, &library));
	while (dladdr(end, &other) && other.dli_fbase == library.dli_fbase)
		end += PAGE;
	start = library.dli_fbase;
	signal(SIGSYS, do_nothing);
	if (prctl(set_dispatch, on, start, end - PAGE - start, NULL) < 0) {
		say("skipped");
		exit(SKIPPED);
	}
	fire_when_told(NULL);
}

static void undumpable_parent(void)
{
	int status;

	CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
	if (fork() == 0) {
		FIRE(step, prctl(PR_GET_DUMPABLE));
		_exit(0);
	}
	CHECK(wait(&status) > 0 && status == 0);
}

/* The first of its threads that is alive never runs the program's code. */
static void kernel_worker(void)
{
	struct io_uring_params parameters = {.flags = IORING_SETUP_SQPOLL};

	if (syscall(SYS_io_uring_setup, 4, &parameters) < 0) {
		say("skipped");
		exit(SKIPPED);
	}
	start_thread(fire_when_told);
	pthread_exit(NULL);
}

/* ---- Uses of ptrace. The tracer calls work() before and after. ---- */

static void see_stop_and_detach(pid_t tracee)
{
	int status;

	CHECK(waitpid(tracee, &status, __WALL) == tracee && WIFSTOPPED(status));
	CHECK(ptrace(PTRACE_DETACH, tracee, NULL, NULL) == 0);
	work(2);
}

static void reap_child(void)
{
	int status;

	CHECK(wait(&status) > 0 && status == 0);
}

static void trace_me(void)
{
	work(1);

	pid_t child = fork();

	if (child == 0) {
		CHECK(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
		_exit(raise(SIGUSR1));
	}
	see_stop_and_detach(child);
	reap_child();
}

static void attach_to_child(void)
{
	char nothing;

	work(1);
	CHECK(pipe(ends) == 0);

	pid_t child = fork();

	close(ends[child ? 0 : 1]);
	if (child == 0)
		_exit((int)read(ends[0], &nothing, 1));
	CHECK(ptrace(PTRACE_ATTACH, child, NULL, NULL) == 0);
	see_stop_and_detach(child);
	close(ends[1]);
	reap_child();
}

/* As a crash reporter does. */
static void attach_to_parent(void)
{
	allow_tracers();
	work(1);
	if (fork() == 0) {
		CHECK(ptrace(PTRACE_SEIZE, getppid(), NULL, NULL) == 0);
		CHECK(ptrace(PTRACE_INTERRUPT, getppid(), NULL, NULL) == 0);
		see_stop_and_detach(getppid());
		_exit(0);
	}
	reap_child();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"to-pipe", to_pipe},
		{"to-socket", to_socket},
		{"from-socket", from_socket},
		{"to-closing-pipe", to_closing_pipe},
		{"to-pipe-until-handler", to_pipe_until_handler},
		{"moved-code", moved_code},
		{"retried-fault", retried_fault},
		{"supplied-page", supplied_page},
		{"own-traps", own_traps},
		{"late-filter", late_filter},
		{"filter-on-memfd", filter_on_memfd},
		{"filter-on-reboot", filter_on_reboot},
		{"filter-on-second-thread", filter_on_second_thread},
		{"dispatched-calls", dispatched_calls},
		{"undumpable-parent", undumpable_parent},
		{"kernel-worker", kernel_worker},
		{"trace-me", trace_me},
		{"attach-to-child", attach_to_child},
		{"attach-to-parent", attach_to_parent},
	};

	return run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);
}
