/* Runs the shapes of cramped.S on command, and checks that their results never change. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "../commands.h"
#include "machine.h"

#define ARGUMENTS 4
#define MOST_STEPS 1024
#define SPINNERS 2
#define SMALL_STACK 65536
#define LOAD_LENGTH 7

typedef uint64_t shape(uint64_t argument);

/* NOLINTBEGIN: the linker makes these names. */
extern shape *const __start_shapes[], *const __stop_shapes[];
extern shape *const __start_faulting_shapes[], *const __stop_faulting_shapes[];
/* NOLINTEND */
extern const char cramped_start[], cramped_end[];

static uint64_t sum_of(shape *const *first, shape *const *end)
{
	uint64_t sum = 0;

	for (; first < end; first++)
		for (uint64_t i = 0; i < ARGUMENTS; i++)
			sum = sum * 1000003 + (*first)(i);
	return sum;
}

static uint64_t truth;

static long run(char *argument UNUSED)
{
	CHECK(sum_of(__start_shapes, __stop_shapes) == truth);
	return 1;
}

static long run_in_child(char *argument)
{
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(!run(argument));
	CHECK(waitpid(child, &status, 0) == child && status == 0);
	return 1;
}

static volatile bool expects_faults;

static void on_fault(int signal UNUSED, siginfo_t *info UNUSED, void *context)
{
	greg_t *pc = &((ucontext_t *)context)->uc_mcontext.SAVED_PC;

	CHECK(expects_faults);
	*pc += LOAD_LENGTH;
}

static long fault(char *argument UNUSED)
{
	expects_faults = true;
	return (long)sum_of(__start_faulting_shapes, __stop_faulting_shapes);
}

/* ---- Single steps, and a thread that waits in a signal handler at each ---- */

struct step {
	long call; /* counts through the shapes and their arguments */
	long index;
	greg_t pc;
};

static struct step steps[MOST_STEPS];
static long step_count;
static __thread struct step now;
static __thread const struct step *goal; /* NULL in the thread that lists the steps */
static uint64_t results[MOST_STEPS];	 /* by call */
static sem_t parked, released;
static pthread_t threads[MOST_STEPS];

static void on_step(int signal UNUSED, siginfo_t *info UNUSED, void *context)
{
	mcontext_t *saved = &((ucontext_t *)context)->uc_mcontext;

	now.pc = saved->SAVED_PC;
	if (now.pc < (greg_t)cramped_start || now.pc >= (greg_t)cramped_end)
		return;
	if (!goal) {
		CHECK(step_count < MOST_STEPS);
		steps[step_count++] = now;
	} else if (now.index == goal->index) {
		saved->gregs[REG_EFL] &= ~TRAP_FLAG;
		sem_post(&parked);
		while (sem_wait(&released) != 0)
			;
	}
	now.index++;
}

static uint64_t step_through(long call)
{
	now = (struct step){.call = call};
	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);

	uint64_t result = __start_shapes[call / ARGUMENTS](call % ARGUMENTS);

	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~TRAP_FLAG);
	return result;
}

static long list_steps(char *argument UNUSED)
{
	step_count = 0;
	for (long call = 0; call < (__stop_shapes - __start_shapes) * ARGUMENTS; call++)
		results[call] = step_through(call);
	for (long i = 0; i < step_count; i++)
		say("step %ld %lld", steps[i].call, steps[i].pc);
	return step_count;
}

static void *park_at(void *step)
{
	goal = step;
	CHECK(step_through(goal->call) == results[goal->call]);
	return NULL;
}

static long park(char *argument UNUSED)
{
	pthread_attr_t small;

	CHECK(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, SMALL_STACK));
	for (long i = 0; i < step_count; i++)
		CHECK(!pthread_create(&threads[i], &small, park_at, &steps[i]) &&
		      !sem_wait(&parked));
	return step_count;
}

static long release(char *argument UNUSED)
{
	for (long i = 0; i < step_count; i++)
		sem_post(&released);
	for (long i = 0; i < step_count; i++)
		CHECK(!pthread_join(threads[i], NULL));
	return step_count;
}

/* ---- Threads that never rest ---- */

static atomic_long rounds, signals;
static atomic_bool spins;

static void on_signal(int signal UNUSED)
{
	signals++;
}

static void *spin(void *unused)
{
	while (spins)
		rounds += run(NULL);
	return unused;
}

static long start_spinning(char *argument UNUSED)
{
	spins = true;
	rounds = 0;
	for (int i = 0; i < SPINNERS; i++)
		CHECK(!pthread_create(&threads[i], NULL, spin, NULL));
	return 0;
}

/* SIGPROF is one for which a tracer takes the thread out of relocated code step by step. */
static long pester(char *argument)
{
	for (long i = 0, count = number(argument); i < count; i++) {
		long before = signals;

		CHECK(!pthread_kill(threads[i % SPINNERS], i % 4 < 2 ? SIGUSR1 : SIGPROF));
		while (signals == before)
			usleep(20);
	}
	return signals;
}

static long stop_spinning(char *argument UNUSED)
{
	spins = false;
	for (int i = 0; i < SPINNERS; i++)
		CHECK(!pthread_join(threads[i], NULL));
	return rounds;
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *))
{
	struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};

	CHECK(sigaction(signal, &action, NULL) == 0);
}

int main(void)
{
	static const struct command commands[] = {
		{"run", run},	       {"fork", run_in_child},	 {"fault", fault},
		{"steps", list_steps}, {"park", park},		 {"release", release},
		{"pester", pester},    {"spin", start_spinning}, {"rest", stop_spinning},
	};

	truth = sum_of(__start_shapes, __stop_shapes);
	handle(SIGTRAP, on_step);
	handle(SIGSEGV, on_fault);
	CHECK(signal(SIGUSR1, on_signal) != SIG_ERR && signal(SIGPROF, on_signal) != SIG_ERR);
	CHECK(!sem_init(&parked, 0, 0) && !sem_init(&released, 0, 0));
	obey(commands, COUNT_OF(commands));
	return 0;
}
