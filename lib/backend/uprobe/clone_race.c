#include "backend/uprobe/clone_race.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include "backend/uprobe/rings.h"
#include "proc/stat.h"
#include "shm/region.h"

#define PATIENCE (250 * NS_PER_MS)
#define SAMPLE_PERIOD (NS_PER_MS / 20)
#define LONGEST_PAUSE (4 * NS_PER_MS)

/* A thread, and a clock that takes one sample of it: the first that falls in user code. */
struct suspect {
	pid_t tid;
	struct perf_event_mmap_page *samples; /* NULL if there is no clock */
};

/* Every sleep inside a clone is of the kind that shows as D. */
static bool may_be_cloning(pid_t tid)
{
	char state = stat_state(tid);

	return state == 'R' || state == 'D';
}

/* The mapping keeps the event open. */
static struct perf_event_mmap_page *start_clock(pid_t tid)
{
	struct perf_event_attr clock =
		perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);

	clock.sample_period = SAMPLE_PERIOD;
	clock.disabled = 1;

	AUTO_CLOSE int fd = perf_open(&clock, tid, -1);
	void *samples =
		fd < 0 ? MAP_FAILED : mmap(NULL, 2 * page_size(), PROT_READ, MAP_SHARED, fd, 0);

	if (samples == MAP_FAILED)
		return NULL;
	ioctl(fd, PERF_EVENT_IOC_REFRESH, 1);
	return samples;
}

static void stop_clock(const struct suspect *suspect)
{
	if (suspect->samples)
		munmap(suspect->samples, 2 * page_size());
}

static bool release_if_clear(const struct suspect *suspect)
{
	if (!(suspect->samples && load_shared(&suspect->samples->data_head)) &&
	    may_be_cloning(suspect->tid))
		return false;
	stop_clock(suspect);
	return true;
}

int clone_race_wait_out(struct clone_race *race, const struct pids *tids, struct error *err)
{
	AUTO_VEC VEC(struct suspect) suspects = {0};
	uint64_t deadline = monotonic_ns() + PATIENCE;
	pid_t self = gettid();
	int result = 0;

	if (!vec_reserve(&suspects, tids->count))
		return fail_memory(err);
	vec_each(tid, tids)
		if (*tid != self && !map_get(&race->kept_to_kernel, (uint64_t)*tid) &&
		    may_be_cloning(*tid))
			suspects.items[suspects.count++] =
				(struct suspect){*tid, start_clock(*tid)};
	for (uint64_t pause = 2 * SAMPLE_PERIOD; suspects.count && monotonic_ns() < deadline;
	     pause = MIN(2 * pause, LONGEST_PAUSE)) {
		nanosleep(&(struct timespec){0, (long)pause}, NULL);
		vec_keep(suspect, &suspects, !release_if_clear(suspect));
	}
	vec_each(suspect, &suspects) {
		stop_clock(suspect);
		if (!map_put(&race->kept_to_kernel, (uint64_t)suspect->tid, race))
			result = fail_memory(err);
	}
	return result;
}

void clone_race_forget_thread(struct clone_race *race, pid_t tid)
{
	map_remove(&race->kept_to_kernel, (uint64_t)tid);
}

void clone_race_free(struct clone_race *race)
{
	map_free(&race->kept_to_kernel);
}
