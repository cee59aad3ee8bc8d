#include "monitor/ring/reader_watchdog.h"

#include "monitor/process/address_space.h"

#define LOOK_INTERVAL (100 * NS_PER_MS)
#define PATIENCE (3 * NS_PER_SECOND)

void reader_watchdog_set(struct reader_watchdog *watchdog, struct monitor *monitor, pid_t tid)
{
	monitor->regions.reader = tid;
	watchdog->active_at = monotonic_ns();
	regions_show_reader(&monitor->regions, tid);
}

/* Adds up how far the rings have been read, and returns whether the reader has work in them. */
static bool survey(const struct rings *rings, uint64_t *progress)
{
	bool has_work = false;

	for (uint32_t number = 1; number <= rings->pool.rings.count; number++) {
		uint32_t state = load_shared(&rings->region.ledger->entries[number - 1].state);

		if (state == RING_FREE)
			continue;

		const struct ring *ring = pool_view(&rings->pool, number).control;
		uint64_t tail = load_shared(&ring->tail);

		*progress += tail;
		has_work |= load_shared(&ring->head) != tail || state == RING_CLOSED;
	}
	return has_work;
}

static void look(struct reader_watchdog *watchdog, struct monitor *monitor, uint64_t now)
{
	uint64_t progress = 0;
	bool has_work = false;

	vec_each(space, &monitor->tracees.spaces)
		has_work |= survey(&(*space)->rings, &progress);
	if (!has_work || progress != watchdog->progress)
		watchdog->active_at = now;
	watchdog->progress = progress;
	regions_show_reader(&monitor->regions, now - watchdog->active_at > PATIENCE
						       ? READER_STUCK
						       : monitor->regions.reader);
}

void reader_watchdog_run(struct reader_watchdog *watchdog, struct monitor *monitor)
{
	if (!monitor->settings.lossless || !process_find(monitor, monitor->host.pid))
		return;

	uint64_t now = monotonic_ns();

	if (now >= watchdog->next_look) {
		look(watchdog, monitor, now);
		watchdog->next_look = now + LOOK_INTERVAL;
	}
	monitor_wake_at(monitor, watchdog->next_look);
}
