#include "shm/ring_reader.h"

#include <linux/futex.h>
#include <sys/syscall.h>

/* No real count comes near this, so one that does has been scribbled on. */
#define ABSURD_LOSS (UINT64_C(1) << 56)

/* A few small rings keep their pages while they are free, for threads that come and go. */
#define LARGEST_KEPT_RING (UINT64_C(32) << 10)
#define MOST_KEPT_RINGS 32

static void publish(struct ring_reader *reader)
{
	if (reader->published != reader->tail || reader->damaged)
		store_shared(&reader->ring->tail, reader->tail);
	reader->published = reader->tail;
	if (unlikely(load_shared(&reader->ring->waiting))) {
		store_shared(&reader->ring->waiting, 0);
		syscall(SYS_futex, &reader->ring->waiting, FUTEX_WAKE, 1, NULL, NULL, 0);
	}
}

static bool take_loss(struct ring_reader *reader, uint64_t total, struct ring_item *item)
{
	if (total >= ABSURD_LOSS) {
		reader->damaged = true;
		reader->lost_at_end = 0;
		return false;
	}
	if (total <= reader->lost_reported)
		return false;
	item->lost = total - reader->lost_reported;
	reader->lost_reported = total;
	return true;
}

static void switch_thread(struct ring_reader *reader, uint64_t ids)
{
	reader->pid = (pid_t)(ids >> 32);
	reader->tid = (pid_t)(uint32_t)ids;
	if (reader->tid)
		reader->past.last_time = 0;
}

bool ring_read(struct ring_reader *reader, struct ring_item *item)
{
	if (unlikely(reader->tail - reader->published >= reader->size / 8))
		publish(reader);
	while (likely(reader->tail != reader->end)) {
		uint64_t position = reader->tail & (reader->size - 1);
		const volatile struct record *record = (const void *)(reader->data + position);
		uint32_t id = record->id, size = record->size;

		if (unlikely(size % 8 || size < (id == RECORD_PAD ? 8 : RECORD_SIZE) ||
			     size > reader->end - reader->tail || size > reader->size - position)) {
			reader->damaged = true;
			reader->tail = reader->end;
			break;
		}
		reader->tail += size;
		if (likely(id >= RECORD_FIRST_SITE)) {
			*item = (struct ring_item){id, size - RECORD_SIZE, record->ticks, 0,
						   (const uint64_t *)record->payload};
			return true;
		}
		if (id == RECORD_LOSS && take_loss(reader, record->ticks, item))
			return true;
		if (id == RECORD_DROPPED && reader->is_shared) {
			item->lost = record->ticks;
			return true;
		}
		if (id == RECORD_THREAD && reader->is_shared)
			switch_thread(reader, record->ticks);
		else if (id == RECORD_HELD)
			reader->past.held = record->ticks;
		else if (id != RECORD_LOSS && id != RECORD_PAD)
			reader->damaged = true;
	}
	publish(reader);
	/* A ring that overflowed just before a silence has no record of it. */
	return take_loss(reader, reader->lost_at_end, item);
}

static struct ledger_entry *entry_of(const struct region_reader *reader,
				     const struct ring_reader *ring)
{
	return &reader->region.ledger->entries[ring - reader->rings.items];
}

/* False if the ring is not in use, or if its entry makes no sense. */
static bool open_ring(struct region_reader *reader, struct ring_reader *ring, bool as_successor)
{
	const struct region *region = &reader->region;
	const volatile struct ledger_entry *entry = entry_of(reader, ring);

	if (load_shared(&entry->state) == RING_FREE || entry->is_successor != as_successor)
		return false;

	uint64_t control = entry->control * sizeof(struct ring), data = entry->data;
	uint64_t size = UINT64_C(1) << entry->size_log2 % 64;

	if (control >= region->size || size >> SMALLEST_RING_LOG2 == 0 || size > region->size ||
	    data > region->size - size || data % 8) {
		reader->damaged = true;
		return false;
	}
	*ring = (struct ring_reader){.ring = region_at(region, control),
				     .data = region_at(region, data),
				     .size = size,
				     .pid = entry->pid,
				     .tid = entry->tid,
				     .is_shared = reader->is_shared,
				     .is_successor = as_successor};
	return true;
}

/* A ring counts as closed once its successor, if it has one, is open here too. */
static void see_if_closed(struct region_reader *reader, struct ring_reader *ring)
{
	const struct ledger_entry *entry = entry_of(reader, ring);

	if (ring->closed || load_shared(&entry->state) != RING_CLOSED)
		return;

	uint32_t number = load_shared(&entry->successor);

	if (number > reader->rings.count)
		return;
	if (number && (reader->rings.items[number - 1].ring ||
		       !open_ring(reader, &reader->rings.items[number - 1], true))) {
		reader->damaged = true;
		number = 0;
	}
	ring->closed = true;
	ring->successor = number;
}

static void look(struct region_reader *reader, struct ring_reader *ring)
{
	/* The head is read last, so that all records from before a close or a loss lie below it. */
	see_if_closed(reader, ring);
	ring->lost_at_end = load_shared(&ring->ring->lost);
	ring->end = load_shared(&ring->ring->head);
	ring->damaged |= load_shared(&ring->ring->tail) != ring->published;
	/* Go on from wherever the writer is, or it would find the ring full for ever. */
	if ((ring->end | ring->tail) % 8 || ring->end - ring->tail > ring->size) {
		ring->damaged = true;
		ring->tail = ring->end;
	}
	publish(ring);
}

/* Frees a drained ring, and returns its successor or NULL. */
static struct ring_reader *free_ring(struct region_reader *reader, struct ring_reader *ring)
{
	struct ring_reader *next = ring_successor(reader, ring);
	const struct region *region = &reader->region;

	if (next) {
		next->is_successor = false;
		ring_pass_on(ring, next);
	}
	if (ring->size > LARGEST_KEPT_RING || ring - reader->rings.items >= MOST_KEPT_RINGS)
		region_discard(region, (uint64_t)(ring->data - (const uint8_t *)region->ledger),
			       ring->size);
	reader->damaged |= ring->damaged;
	*ring = (struct ring_reader){0};
	store_shared(&entry_of(reader, ring)->state, RING_FREE);
	return next;
}

/* Takes in the rings that the monitor has made since the last round. */
static int extend(struct region_reader *reader)
{
	struct region *region = &reader->region;
	uint32_t count = load_shared(&region->ledger->ring_count);
	uint64_t size = load_shared(&region->ledger->size);
	uintptr_t old_start = (uintptr_t)region->ledger;

	if (count > REGION_MAX_RINGS || count < reader->rings.count ||
	    size > region->geometry.file_size) {
		reader->damaged = true;
		return 0;
	}
	if (!vec_reserve(&reader->rings, count - reader->rings.count) ||
	    !region_extend(region, size))
		return -ENOMEM;
	for (size_t i = 0; old_start != (uintptr_t)region->ledger && i < reader->rings.count; i++) {
		struct ring_reader *ring = &reader->rings.items[i];

		if (ring->ring) {
			ring->ring = region_at(region, (uintptr_t)ring->ring - old_start);
			ring->data = region_at(region, (uintptr_t)ring->data - old_start);
		}
	}
	while (reader->rings.count < count)
		reader->rings.items[reader->rings.count++] = (struct ring_reader){0};
	return 0;
}

int region_reader_begin(struct region_reader *reader)
{
	int result = extend(reader);

	if (result < 0)
		return result;
	vec_each(first, &reader->rings) {
		struct ring_reader *ring = first;

		if (ring->is_successor || (!ring->ring && !open_ring(reader, ring, false)))
			continue;
		while (ring && ring->closed && !ring_has_items(ring))
			ring = free_ring(reader, ring);
		for (; ring; ring = ring_successor(reader, ring))
			look(reader, ring);
	}
	return 0;
}

uint64_t region_reader_take_lost(struct region_reader *reader)
{
	uint64_t total = load_shared(&reader->region.ledger->lost);
	uint64_t before = reader->lost_reported;

	if (total <= before || total >= ABSURD_LOSS)
		return 0;
	reader->lost_reported = total;
	return total - before;
}

void region_reader_free(struct region_reader *reader)
{
	region_unmap(&reader->region);
	vec_free(&reader->rings);
}
