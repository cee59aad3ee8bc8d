/*
 * A ptrace stop makes a wait such as epoll_wait() fail with EINTR. To restart it with what is left
 * of its timeout, the monitor has to know when the wait began, and the kernel does not say.
 *
 * /proc/TID/sched does show se.exec_start, the time at which the thread last ran. That is on the
 * scheduler's clock for one CPU, which is not CLOCK_MONOTONIC and cannot be read directly. So this
 * process moves itself to that CPU and reads its own se.exec_start together with CLOCK_MONOTONIC.
 * The difference between the two threads' values is the length of the sleep.
 *
 * Moving a thread to another CPU clears its se.exec_start. Then se.avg.last_update_time, the clock
 * of its load average, serves in the same way.
 */
#include "proc/sleep.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "base/vec.h"
#include "proc/stat.h"

#define MOST_LAG ((int64_t)NS_PER_SECOND / 2)

static const char *value_of(const char *text, const char *key)
{
	const char *line = strstr(text, key);
	const char *colon = line ? strchr(line, ':') : NULL;

	return colon ? colon + 1 : "";
}

/* The file is missing without CONFIG_SCHED_DEBUG, before Linux 6.15. */
static bool read_schedule(pid_t tid, struct sleep_sample *out)
{
	AUTO_VEC struct bytes file = {0};
	char path[64], *fraction;

	snprintf(path, sizeof(path), "/proc/%d/sched", tid);
	if (bytes_read_file(&file, path) < 0)
		return false;

	/*
	 * The fields follow a line of dashes. The thread's name may hold anything, but is too short
	 * to imitate that line.
	 */
	const char *text = strstr((const char *)file.items, "----------------\n");

	if (!text)
		return false;
	out->last_ran = strtoull(value_of(text, "\nse.exec_start"), &fraction, 10) * NS_PER_MS;
	out->last_ran += *fraction == '.' ? strtoull(fraction + 1, NULL, 10) : 0;
	out->last_queued = strtoull(value_of(text, "\nse.avg.last_update_time"), NULL, 10);
	out->sleeps = strtoull(value_of(text, "\nnr_voluntary_switches"), NULL, 10);
	return out->last_ran || out->last_queued;
}

int64_t sleep_system_call(pid_t tid)
{
	AUTO_VEC struct bytes file = {0};
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/syscall", tid);
	if (bytes_read_file(&file, path) < 0)
		return 0;
	return file.items[0] == 'r' ? -1 : strtol((const char *)file.items, NULL, 10);
}

void sleep_sample(pid_t tid, struct sleep_sample *out)
{
	uint64_t cpu;

	if (read_schedule(tid, out) && stat_read(tid, STAT_PROCESSOR, &cpu) == 'S')
		out->cpu = (int)cpu;
	else
		*out = (struct sleep_sample){0};
}

/*
 * Each CPU's clock leaves out the time that interrupts and a hypervisor have taken from it, so they
 * drift apart. The only way to read one is to run there.
 */
static bool read_clocks_of(int cpu, struct sleep_sample *own, uint64_t *monotonic_time)
{
	cpu_set_t allowed, only;

	CPU_ZERO(&only);
	CPU_SET((size_t)cpu, &only);
	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0 ||
	    sched_setaffinity(0, sizeof(only), &only) < 0)
		return false;
	/* Asking for our processor time makes the scheduler note that we run. */
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){0});

	bool is_known = read_schedule(gettid(), own);

	*monotonic_time = monotonic_ns();
	sched_setaffinity(0, sizeof(allowed), &allowed);
	return is_known;
}

/*
 * Since Linux 6.12 a thread that has had more than its share stays on the run queue for a moment
 * after it sleeps. If load balancing moves it then, only the clock of its load average is left.
 * That clock stands still while a cgroup is throttled, so our reading and the thread's are compared
 * on the CPU where the thread has just run. If it slept on another CPU, the result only holds if
 * the two readings nearly agree.
 */
static bool time_off_queue(pid_t tid, const struct sleep_sample *sample,
			   const struct sleep_sample *stopped, uint64_t *span, uint64_t *now)
{
	struct sleep_sample own;
	uint64_t cpu;

	if (stat_read(tid, STAT_PROCESSOR, &cpu) != 't' || !read_clocks_of((int)cpu, &own, now))
		return false;

	int64_t lag = (int64_t)(own.last_queued - stopped->last_queued);

	if ((int)cpu != sample->cpu &&
	    (llabs(lag) > MOST_LAG || !read_clocks_of(sample->cpu, &own, now)))
		return false;
	*span = own.last_queued - (uint64_t)lag - sample->last_queued;
	return true;
}

bool sleep_began(pid_t tid, const struct sleep_sample *sample, uint64_t *out)
{
	struct sleep_sample stopped, own;
	uint64_t span, now;

	if ((!sample->last_ran && !sample->last_queued) || !read_schedule(tid, &stopped) ||
	    stopped.sleeps - sample->sleeps > 1)
		return false;
	if (sample->last_ran && read_clocks_of(sample->cpu, &own, &now))
		span = own.last_ran - sample->last_ran;
	else if (!time_off_queue(tid, sample, &stopped, &span, &now))
		return false;
	*out = now - span;
	return span <= now;
}
