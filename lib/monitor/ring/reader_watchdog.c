#include "monitor/ring/reader_watchdog.h"

#include "monitor/process/address_space.h"

#define LOOK_INTERVAL (100 * NS_PER_MS)
#define PATIENCE (3 * NS_PER_SECOND)

void reader_set(struct monitor *monitor, pid_t tid)
{
	monitor->reader.tid = tid;
	monitor->reader.active_at = monotonic_ns();
	vec_each(space, &monitor->spaces)
		if ((*space)->rings.region.header)
			store_shared(&(*space)->rings.region.header->reader, tid);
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

static void look(struct monitor *monitor, uint64_t now)
{
	struct reader *reader = &monitor->reader;
	uint64_t progress = 0;
	bool has_work = false;

	vec_each(space, &monitor->spaces)
		has_work |= survey(&(*space)->rings, &progress);
	if (!has_work || progress != reader->progress)
		reader->active_at = now;
	reader->progress = progress;

	pid_t shown = now - reader->active_at > PATIENCE ? READER_STUCK : reader->tid;

	vec_each(space, &monitor->spaces)
		if ((*space)->rings.region.header)
			store_shared(&(*space)->rings.region.header->reader, shown);
}

void reader_watch(struct monitor *monitor)
{
	if (!monitor->settings.lossless || !map_get(&monitor->processes, (uint64_t)monitor->host))
		return;

	uint64_t now = monotonic_ns();

	if (now >= monitor->reader.next_look) {
		look(monitor, now);
		monitor->reader.next_look = now + LOOK_INTERVAL;
	}
	monitor_wake_at(monitor, monitor->reader.next_look);
}
