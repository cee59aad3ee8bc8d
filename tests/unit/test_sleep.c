/* When a child's sleep began, against the clock on both sides of it. */
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "proc/sleep.h"
#include "proc/stat.h"
#include "unit/workshop.h"

#define DEADLINE_SECONDS 60
#define TRIES 100
#define SLEEP (400 * NS_PER_MS)
#define CLOCK_ERROR (100 * NS_PER_MS) /* a hypervisor takes time from the scheduler's clocks */

static void bind_to(pid_t pid, int cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	REQUIRE(sched_setaffinity(pid, sizeof(only), &only) == 0);
}

static void spin(uint64_t span)
{
	for (uint64_t end = monotonic_ns() + span; monotonic_ns() < end;)
		continue;
}

/* It has had more than its share of our CPU when it sleeps, and is moved at once. */
static pid_t start_moved_sleeper(int to, struct sleep_sample *sample)
{
	pid_t child = fork();

	if (child == 0) {
		alarm(DEADLINE_SECONDS);
		spin(NS_PER_MS);
		pause();
	}
	while (stat_state(child) != 'S')
		continue;
	bind_to(child, to);
	sleep_sample(child, sample);
	return child;
}

static void end(pid_t child)
{
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

/* Before Linux 6.12, or with one CPU, no thread moves in its sleep, and the last try serves. */
static void a_sleeper_that_has_changed_its_cpu(void)
{
	int own = sched_getcpu(), other = own;
	struct sleep_sample sample;
	uint64_t before, began = 0;
	cpu_set_t allowed;
	pid_t child;

	alarm(DEADLINE_SECONDS);
	REQUIRE(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (cpu != own && CPU_ISSET(cpu, &allowed))
			other = cpu;
	bind_to(0, own);
	for (int i = 1;; i++) {
		before = monotonic_ns();
		child = start_moved_sleeper(other, &sample);
		if (!sample.last_ran || i == TRIES)
			break;
		end(child);
	}
	usleep(SLEEP / 1000);
	sleep_sample(child, &sample);

	uint64_t sampled = monotonic_ns();

	REQUIRE(ptrace(PTRACE_SEIZE, child, NULL, NULL) == 0);
	REQUIRE(ptrace(PTRACE_INTERRUPT, child, NULL, NULL) == 0);
	REQUIRE(waitpid(child, NULL, 0) == child);
	CU_ASSERT(sleep_began(child, &sample, &began));
	CU_ASSERT(began + CLOCK_ERROR >= before);
	CU_ASSERT(began <= sampled - CLOCK_ERROR);
	end(child);
}

UNIT_MAIN("sleep", TEST(a_sleeper_that_has_changed_its_cpu))
