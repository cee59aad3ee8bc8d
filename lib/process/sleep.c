#include "process/sleep.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "base/vec.h"
#include "process/stat.h"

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

	/* Past the name, which may hold anything but is too short for this. */
	const char *text = strstr((const char *)file.items, "----------------\n");

	if (!text)
		return false;
	out->last_ran = strtoull(value_of(text, "\nse.exec_start"), &fraction, 10) * NS_PER_MS;
	out->last_ran += *fraction == '.' ? strtoull(fraction + 1, NULL, 10) : 0;
	out->sleeps = strtoull(value_of(text, "\nnr_voluntary_switches"), NULL, 10);
	return out->last_ran;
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
static bool read_clock_of(int cpu, uint64_t *time, uint64_t *monotonic_time)
{
	cpu_set_t allowed, only;
	struct sleep_sample own;

	CPU_ZERO(&only);
	CPU_SET((size_t)cpu, &only);
	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0 ||
	    sched_setaffinity(0, sizeof(only), &only) < 0)
		return false;
	/* Asking for our processor time makes the scheduler note that we run. */
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){0});

	bool is_known = read_schedule(gettid(), &own);

	*monotonic_time = monotonic_ns();
	*time = is_known ? own.last_ran : 0;
	sched_setaffinity(0, sizeof(allowed), &allowed);
	return is_known;
}

bool sleep_began(pid_t tid, const struct sleep_sample *sample, uint64_t *out)
{
	struct sleep_sample stopped;
	uint64_t there, now;

	if (!sample->last_ran || !read_schedule(tid, &stopped) ||
	    stopped.sleeps - sample->sleeps > 1 || !read_clock_of(sample->cpu, &there, &now) ||
	    there - sample->last_ran > now)
		return false;
	*out = now - (there - sample->last_ran);
	return true;
}
