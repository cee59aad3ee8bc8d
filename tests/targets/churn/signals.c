/* Roles with handlers: a storm, leaps, faults, traps, and stacks that are all but full. */
#include <setjmp.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "churn/churn.h"

#define STORM SIGUSR1
#define LEAP SIGUSR2
#define COUNTED SIGRTMIN

static void handle(int signal_number, void (*handler)(int, siginfo_t *, void *), int flags)
{
	struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};

	CHECK(sigaction(signal_number, &action, NULL) == 0);
}

/* ---- A storm, from one thread to the others ---- */

static struct {
	atomic_int signal_number;
	long tid;
} victims[32];
static atomic_size_t victim_count;

static void enlist(int signal_number)
{
	size_t index = victim_count++;

	victims[index].tid = thread_id();
	victims[index].signal_number = signal_number;
}

static void storm_step(void)
{
	for (unsigned int left = random_below(32); left > 0; left--) {
		size_t index = random_below((unsigned int)victim_count + 1);
		int signal_number = victims[index].signal_number;

		if (signal_number)
			CHECK(syscall(SYS_tgkill, getpid(), victims[index].tid, signal_number) ==
			      0);
	}
}

static void on_storm(int signal_number UNUSED, siginfo_t *info UNUSED, void *context UNUSED)
{
	compute(IN_STORM_HANDLER);
}

static void prepare_victim(void)
{
	handle(STORM, on_storm, SA_ONSTACK);
	enlist(STORM);
}

/* Room for the kernel's frames, a handler and a trampoline, and little more. */
static void prepare_alternate_stack(void)
{
	size_t size = signal_frames * (size_t)sysconf(_SC_MINSIGSTKSZ) + 2048;
	stack_t stack = {.ss_sp = guarded_memory(size), .ss_size = size};

	CHECK(sigaltstack(&stack, NULL) == 0);
	prepare_victim();
}

/* Some of the storm comes from a timer, which needs no second CPU to land in the middle of a hit.
 */
static void endure(int signal_number)
{
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signal_number};
	static _Thread_local timer_t timer;
	static _Thread_local bool has_timer;

	event._sigev_un._tid = (pid_t)thread_id();
	if (!has_timer)
		CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
	has_timer = true;

	long delay = 1000L * (10 + random_below(40));

	CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = delay}, NULL) == 0);
	for (int64_t end = now_ns() + delay + 10000; now_ns() < end;)
		compute_often(IN_WORKER, 4);
}

static void victim_step(void)
{
	endure(STORM);
}

static _Thread_local sigjmp_buf landing;
static _Thread_local volatile bool may_leap;

static void on_leap(int signal_number UNUSED, siginfo_t *info UNUSED, void *context UNUSED)
{
	compute(IN_LEAPING_HANDLER);
	if (may_leap) {
		may_leap = false;
		siglongjmp(landing, 1);
	}
}

static void prepare_leaper(void)
{
	handle(LEAP, on_leap, 0);
	endure(LEAP);
	enlist(LEAP);
}

static void leap_step(void)
{
	if (sigsetjmp(landing, 1) == 0) {
		may_leap = true;
		endure(LEAP);
	}
	may_leap = false;
}

/* ---- Signals that must arrive once each, with their values ---- */

static _Thread_local volatile int taken;

static void on_counted(int signal_number, siginfo_t *info, void *context UNUSED)
{
	CHECK(info->si_code == SI_QUEUE);
	CHECK(info->si_value.sival_int == taken);
	taken++;
	if (signal_number == COUNTED)
		compute(IN_COUNTED_HANDLER);
}

static void prepare_counter(void)
{
	handle(COUNTED, on_counted, 0);
	handle(SIGTRAP, on_counted, SA_NODEFER);
}

static void count_step(void)
{
	for (unsigned int left = random_below(8); left > 0; left--) {
		siginfo_t info = {.si_signo = random_below(4) ? COUNTED : SIGTRAP,
				  .si_code = SI_QUEUE};
		int sent = info.si_value.sival_int = taken;

		CHECK(syscall(SYS_rt_tgsigqueueinfo, getpid(), thread_id(), info.si_signo, &info) ==
		      0);
		CHECK(taken == sent + 1);
	}
}

/* ---- Faults of its own, in probed code ---- */

void touch(volatile char *place);

static _Thread_local char *volatile own_page;
static _Thread_local volatile int faults;

__attribute__((noipa)) void touch(volatile char *place)
{
	*place = 1;
}

static void on_fault(int signal_number UNUSED, siginfo_t *info, void *context)
{
	const mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
#ifdef __x86_64__
	uintptr_t pc = (uintptr_t)machine->gregs[REG_RIP];
#else
	uintptr_t pc = machine->pc;
#endif

	if (!own_page || info->si_addr != own_page || pc - (uintptr_t)touch >= 32)
		dprintf(STDERR_FILENO, "a fault on %p at %#lx\n", info->si_addr, (unsigned long)pc);
	CHECK(own_page && info->si_addr == own_page && pc - (uintptr_t)touch < 32);
	CHECK(mprotect(own_page, 1, PROT_READ | PROT_WRITE) == 0);
	faults++;
}

static void prepare_faulter(void)
{
	own_page = guarded_memory(1);
	handle(SIGSEGV, on_fault, SA_NODEFER);
}

static void fault_step(void)
{
	int before = faults;

	own_page[0] = 0;
	CHECK(mprotect(own_page, 1, PROT_NONE) == 0);
	touch(own_page);
	CHECK(faults == before + 1 && own_page[0] == 1);
}

/* ---- A stack with too little room for a trampoline, or just enough ---- */

static _Thread_local char *small_stack;
static _Thread_local uint64_t small_stamp;

static void fire_on_small_stack(void)
{
	fire(IN_WORKER, small_stamp);
}

static void prepare_small_stack(void)
{
	small_stack = guarded_memory(1024);
}

static void small_stack_step(void)
{
	ucontext_t here, there;

	CHECK(getcontext(&there) == 0);
	there.uc_link = &here;
	there.uc_stack = (stack_t){.ss_sp = small_stack, .ss_size = 128 + 16 * random_below(32)};
	small_stamp = next_stamp(IN_WORKER);
	makecontext(&there, fire_on_small_stack, 0);
	CHECK(swapcontext(&here, &there) == 0);
}

const struct role signal_roles[] = {
	{"storm", NULL, storm_step, 1, false},
	{"victim", prepare_victim, victim_step, 3, false},
	{"alternate stack", prepare_alternate_stack, victim_step, 3, false},
	{"leaper", prepare_leaper, leap_step, 3, false},
	{"counter", prepare_counter, count_step, 2, false},
	{"faulter", prepare_faulter, fault_step, 1, false},
	{"small stack", prepare_small_stack, small_stack_step, 2, true},
	{NULL},
};
