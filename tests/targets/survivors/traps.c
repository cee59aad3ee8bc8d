/*
 * Scenarios in which a program with a breakpoint uses SIGTRAP itself. Each says what it sees, which
 * has to be what it sees untraced.
 */
#include <execinfo.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "survivors/mix.h"

#ifdef __x86_64__
#define TRAP() __asm__ volatile("int3")
#else
#define TRAP() __asm__ volatile("brk #0")
#endif

/* In a sandbox that allows no jumps, syscall() has no hook. */
static bool can_use_syscall(void)
{
	return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0 || prctl(PR_GET_SECCOMP) == 0;
}

static void get_raw_action(int number, const struct sigaction *action, uint64_t raw[4])
{
	raw[0] = (uintptr_t)action->sa_handler;
	raw[1] = (unsigned int)action->sa_flags;
	memcpy(&raw[3], &action->sa_mask, sizeof(raw[3]));
	if (can_use_syscall())
		CHECK(syscall(SYS_rt_sigaction, number, NULL, raw, sizeof(raw[3])) == 0);
}

/* The monitor answers libc's own calls at their hooks, and has to follow those of syscall(). */
static void show(const char *when)
{
	uint64_t raw[4], mask;
	struct sigaction action;
	sigset_t blocked, pending;

	compute();
	CHECK(sigaction(SIGTRAP, NULL, &action) == 0 &&
	      sigprocmask(SIG_BLOCK, NULL, &blocked) == 0);
	get_raw_action(SIGTRAP, &action, raw);
	memcpy(&mask, &blocked, sizeof(mask));
	CHECK(!can_use_syscall() ||
	      syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof(mask)) == 0);
	CHECK(sigpending(&pending) == 0 && raw[0] == (uintptr_t)action.sa_handler);
	CHECK(memcmp(&mask, &blocked, sizeof(mask)) == 0);
	say("%s: action %s, flags %#lx, its mask %#lx; blocked %#lx; pending %d", when,
	    raw[0] > 1 ? "handler"
	    : raw[0]   ? "ignore"
		       : "default",
	    (unsigned long)raw[1], (unsigned long)raw[3], (unsigned long)mask,
	    sigismember(&pending, SIGTRAP));
}

static void set_action(void (*handler)(int), int flags)
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = flags};

	sigaddset(&action.sa_mask, SIGKILL);
	sigaddset(&action.sa_mask, SIGUSR1);
	CHECK(sigaction(SIGTRAP, &action, NULL) == 0);
}

static void set_blocked(int how, bool everything)
{
	sigset_t set;

	(everything ? sigfillset : sigemptyset)(&set);
	sigaddset(&set, SIGTRAP);
	CHECK(sigprocmask(how, &set, NULL) == 0);
}

static void on_trap(int number UNUSED)
{
	void *frames[16];

	show("in the handler");
	say("%d frames", backtrace(frames, COUNT_OF(frames)));
}

static void just_show(void)
{
	show("at the start");
}

static void raised(void)
{
	compute();
	raise(SIGTRAP);
}

static void trapped(void)
{
	compute();
	TRAP();
}

static void trapped_while_ignored(void)
{
	set_action(SIG_IGN, 0);
	trapped();
}

static void handled(void)
{
	static const int flags[] = {0, SA_NODEFER, SA_RESTART | SA_ONSTACK, (int)SA_RESETHAND};

	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		set_action(on_trap, flags[i]);
		raised();
		show("afterwards");
	}
}

/* This takes more actions than the rescue handler has entries. */
static void many_actions(void)
{
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++) {
		for (int flags = 0; flags <= SA_RESTART; flags += SA_RESTART) {
			struct sigaction action = {.sa_handler = on_trap, .sa_flags = flags};

			sigaddset(&action.sa_mask, number);
			CHECK(sigaction(SIGTRAP, &action, NULL) == 0);
			raised();
		}
	}
}

static void pending(void)
{
	set_action(on_trap, 0);
	for (int everything = 0; everything < 2; everything++) {
		set_blocked(SIG_BLOCK, everything);
		raised();
		show("blocked");
		set_blocked(SIG_UNBLOCK, everything);
		show("unblocked");
	}
}

static void *send_trap(void *thread)
{
	for (int i = 0; i < 20; i++) {
		CHECK(pthread_kill(*(pthread_t *)thread, SIGTRAP) == 0);
		usleep(1000);
	}
	return NULL;
}

static void ignored_in_a_wait(void)
{
	pthread_t self = pthread_self(), sender;

	set_action(SIG_IGN, 0);
	CHECK(pthread_create(&sender, NULL, send_trap, &self) == 0);
	say("%d", epoll_wait(epoll_create1(EPOLL_CLOEXEC), &(struct epoll_event){0}, 1, 40));
	CHECK(pthread_join(sender, NULL) == 0);
	show("afterwards");
}

static void inherited(void)
{
	char name[] = "traps", scenario[] = "show", *argv[] = {name, scenario, NULL};
	pid_t child;

	set_action(SIG_IGN, 0);
	set_blocked(SIG_BLOCK, false);
	CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, argv, environ) == 0);
	CHECK(waitpid(child, NULL, 0) == child);
	child = fork();
	if (child == 0) {
		show("in a child");
		execv("/proc/self/exe", argv);
	}
	CHECK(waitpid(child, NULL, 0) == child);
}

static void *tell_mask(void *unused UNUSED)
{
	sigset_t blocked;

	compute();
	CHECK(pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0);
	say("in a thread: blocked %d", sigismember(&blocked, SIGTRAP));
	return NULL;
}

static void in_a_thread(void)
{
	pthread_t thread;

	set_blocked(SIG_BLOCK, false);
	CHECK(pthread_create(&thread, NULL, tell_mask, NULL) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
}

/* ---- Other handlers, whose masks have SIGTRAP ---- */

static const int masked_signals[] = {SIGUSR1, SIGCHLD, SIGSEGV, SIGBUS, SIGWINCH};

static void show_handlers(void)
{
	char text[256] = "";

	for (size_t i = 0; i < COUNT_OF(masked_signals); i++) {
		struct sigaction action;
		uint64_t raw[4];

		CHECK(sigaction(masked_signals[i], NULL, &action) == 0);
		get_raw_action(masked_signals[i], &action, raw);
		CHECK(memcmp(&raw[3], &action.sa_mask, sizeof(raw[3])) == 0);
		CHECK((int)raw[1] == action.sa_flags);
		sprintf(text + strlen(text), " %#x/%#lx", action.sa_flags, (unsigned long)raw[3]);
	}
	say("handlers:%s", text);
}

static void on_masked(int number UNUSED)
{
	compute();
}

static void on_masked_aloud(int number UNUSED)
{
	show("in another handler");
}

/* The masks are full, nearly full and small in turn. */
static void set_masked_handlers(void (*handler)(int), int flags)
{
	for (size_t i = 0; i < COUNT_OF(masked_signals); i++) {
		struct sigaction action = {.sa_handler = handler, .sa_flags = flags};

		(i % 3 < 2 ? sigfillset : sigemptyset)(&action.sa_mask);
		(i % 3 == 1 ? sigdelset : sigaddset)(&action.sa_mask,
						     i % 3 == 1 ? SIGINT : SIGTRAP);
		CHECK(sigaction(masked_signals[i], &action, NULL) == 0);
	}
}

static void raise_masked(void)
{
	for (size_t i = 0; i < COUNT_OF(masked_signals); i++)
		raise(masked_signals[i]);
}

static void masked_handlers(void)
{
	static const int flags[] = {0, SA_NOCLDSTOP | SA_RESTART, (int)SA_RESETHAND};

	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		set_masked_handlers(on_masked_aloud, flags[i]);
		show_handlers();
		raise_masked();
		show_handlers();
	}
}

/* Masks that look much like those that stand in for one with SIGTRAP, and the reverse. */
static void odd_masks(void)
{
	static const int odd[] = {SIGSEGV, SIGTRAP, SIGINT};

	for (size_t i = 0; i <= 2 * COUNT_OF(odd); i++) {
		struct sigaction action = {.sa_handler = on_masked_aloud};

		sigaddset(&action.sa_mask, SIGSTKFLT);
		if (i / 2 < COUNT_OF(odd)) {
			sigfillset(&action.sa_mask);
			sigdelset(&action.sa_mask, odd[i / 2]);
		}
		set_masked_handlers(on_masked, 0);
		CHECK(sigaction(SIGUSR2, &action, NULL) == 0);
		set_blocked(i % 2 ? SIG_BLOCK : SIG_UNBLOCK, false);
		raise_masked();
		raise(SIGUSR2);
		show("afterwards");
	}
}

static void exec_to_show(int number UNUSED)
{
	execl("/proc/self/exe", "traps", "show", NULL);
}

static void exec_in_a_handler(void)
{
	set_masked_handlers(exec_to_show, 0);
	raise_masked();
}

#ifdef __x86_64__
/* A breakpoint on the first instruction leaves the pc at the second. */
void one_byte(void);
ASM_FUNCTION(one_byte, "ret\n ud2");

static void pending_at_one_byte(void)
{
	for (int i = 0; i < 4; i++) {
		set_action(i & 1 ? on_trap : SIG_DFL, 0);
		set_blocked(SIG_BLOCK, i & 2);
		raise(SIGTRAP);
		one_byte();
		show("blocked");
		set_action(on_trap, 0);
		set_blocked(SIG_UNBLOCK, true);
	}
}
#endif

/* Strict mode takes the cycle counter away, and kills for nearly every call. */
static void strict_on_cue(void)
{
	char line[8];

	allow_tracers();
	say("ready");
	CHECK(hear(line, sizeof(line)) && prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
	syscall(SYS_exit, compute() == 0 || write(STDOUT_FILENO, "done\n", 5) != 5);
}

/* Nothing passes a hook between the cue, which is a signal, and the breakpoint in its handler. */
static void masked_on_cue(void)
{
	char line[8];

	allow_tracers();
	set_masked_handlers(on_masked, SA_RESTART);
	do
		show_handlers();
	while (hear(line, sizeof(line)));
}

/* These two wait for a line before each step, so that a tracer can come, go or die in between. */
static void show_on_cue(void)
{
	char line[8];

	allow_tracers();
	set_action(on_trap, SA_RESTART);
	set_blocked(SIG_BLOCK, true);
	do
		show("ready");
	while (hear(line, sizeof(line)));
}

static void undumpable(void)
{
	char line[8];

	CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
	do
		say("%lu", (unsigned long)compute());
	while (hear(line, sizeof(line)));
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"show", just_show},
		{"raised", raised},
		{"trapped", trapped},
		{"trapped_while_ignored", trapped_while_ignored},
		{"handled", handled},
		{"many_actions", many_actions},
		{"pending", pending},
		{"ignored_in_a_wait", ignored_in_a_wait},
		{"inherited", inherited},
		{"in_a_thread", in_a_thread},
		{"exec_in_a_handler", exec_in_a_handler},
		{"odd_masks", odd_masks},
		{"strict_on_cue", strict_on_cue},
#ifdef __x86_64__
		{"pending_at_one_byte", pending_at_one_byte},
#endif
		{"show_on_cue", show_on_cue},
		{"undumpable", undumpable},
		{"masked_handlers", masked_handlers},
		{"masked_on_cue", masked_on_cue},
	};

	CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
	return run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);
}
