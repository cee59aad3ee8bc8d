#include "ring/reader.h"

#include <linux/futex.h>
#include <sys/syscall.h>

/* No real count comes near this, so one that does has been scribbled on. */
#define ABSURD_LOSS (UINT64_C(1) << 56)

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
		reader->last_time = 0;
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
		else if (id != RECORD_LOSS && id != RECORD_PAD)
			reader->damaged = true;
	}
	publish(reader);
	/* A ring that overflowed just before a silence has no record of it. */
	return take_loss(reader, reader->lost_at_end, item);
}

static void reset(struct region_reader *reader, uint32_t number)
{
	struct ring_reader *ring = &reader->rings.items[number];
	uint64_t offset;

	*ring = (struct ring_reader){.ring = &reader->region.header->rings[number],
				     .is_shared = reader->is_shared};
	geometry_ring(&reader->region.geometry, number, &offset, &ring->size);
	ring->data = (const uint8_t *)reader->region.header + offset;
}

static void look(struct ring_reader *reader)
{
	struct ring *ring = reader->ring;

	/* In this order: all that was written before the close or the loss is then below the head.
	 */
	reader->closed = load_shared(&ring->closed);
	reader->lost_at_end = load_shared(&ring->lost);
	reader->end = load_shared(&ring->head);
	reader->pid = load_shared(&ring->pid);
	reader->tid = load_shared(&ring->tid);
	reader->damaged |= load_shared(&ring->tail) != reader->published;
	/* Go on from wherever the writer is, or it would find the ring full for ever. */
	if ((reader->end | reader->tail) % 8 || reader->end - reader->tail > reader->size) {
		reader->damaged = true;
		reader->tail = reader->end;
	}
	publish(reader);
}

int region_reader_begin(struct region_reader *reader)
{
	struct region_header *header = reader->region.header;

	for (uint32_t i = 0; i < reader->region.geometry.ring_count; i++) {
		uint32_t owner = load_shared(&header->owners[i]);

		if (i == reader->rings.count) {
			if (owner == OWNER_NEVER)
				break;
			if (!vec_push(&reader->rings, (struct ring_reader){0}))
				return -ENOMEM;
			reset(reader, i);
		}

		struct ring_reader *ring = &reader->rings.items[i];

		if (ring->closed && !ring_has_items(ring)) {
			*ring->ring = (struct ring){0};
			reset(reader, i);
			store_shared(&header->owners[i], OWNER_FREE);
		} else if (owner != OWNER_FREE) {
			look(ring);
		} else if (load_shared(&ring->ring->head)) {
			/* Unless it has just been claimed, its thread never closed it. */
			ring->damaged |= load_shared(&header->owners[i]) == OWNER_FREE;
			look(ring);
		}
	}
	return 0;
}

uint64_t region_reader_take_lost(struct region_reader *reader)
{
	uint64_t total = load_shared(&reader->region.header->lost);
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
