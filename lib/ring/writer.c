#include "ring/writer.h"

#include <string.h>

/* By the owners, since a trampoline may have been stopped before it noted its claim. */
static bool find_claim(const struct region *region, const struct region_thread *thread,
		       uint32_t *number)
{
	const uint32_t *owners = region->header->owners;

	*number = thread->ring - 1;
	if (*number < region->geometry.ring_count)
		return true;
	for (*number = 0; *number < region->geometry.ring_count; ++*number) {
		uint32_t owner = load_shared(&owners[*number]);

		if (owner == OWNER_NEVER || owner == thread->serial)
			return owner != OWNER_NEVER;
	}
	return false;
}

static bool claim(const struct region *region, const struct region_thread *thread, uint32_t *number)
{
	for (*number = 0; *number < region->geometry.ring_count; ++*number) {
		uint32_t *place = &region->header->owners[*number];
		uint32_t owner = load_shared(place);

		if (owner <= OWNER_FREE &&
		    __atomic_compare_exchange_n(place, &owner, thread->serial, false,
						__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
			return true;
	}
	return false;
}

struct ring *ring_of(const struct region *region, const struct region_thread *thread)
{
	uint32_t number;

	return find_claim(region, thread, &number) ? &region->header->rings[number] : NULL;
}

uint64_t ring_capacity(const struct region *region, const struct region_thread *thread)
{
	uint32_t number = region->geometry.ring_count - 1, found;
	uint64_t offset, size;

	if (thread && (find_claim(region, thread, &found) || claim(region, thread, &found)))
		number = found;
	geometry_ring(&region->geometry, number, &offset, &size);
	return size;
}

static bool append(struct ring *ring, uint8_t *data, uint64_t ring_size, const void *records,
		   size_t size)
{
	for (;;) {
		uint64_t head = ring->head;
		uint64_t position = head & (ring_size - 8);
		uint64_t to_end = ring_size - position;
		uint64_t room = ring_size - (head - load_shared(&ring->tail));
		struct record note = {RECORD_LOSS, RECORD_SIZE, ring->lost};
		size_t note_size = note.ticks != ring->lost_noted ? RECORD_SIZE : 0;

		if (MIN(note_size + size, to_end) > room)
			return false;
		if (note_size + size <= to_end) {
			memcpy(data + position, &note, note_size);
			memcpy(data + position + note_size, records, size);
			ring->lost_noted = note.ticks;
			store_shared(&ring->head, head + note_size + size);
			return true;
		}
		if (position == 0)
			return false;
		note = (struct record){RECORD_PAD, (uint32_t)to_end, 0};
		memcpy(data + position, &note, offsetof(struct record, ticks));
		store_shared(&ring->head, head + to_end);
	}
}

static bool may_wait(const struct region_header *header, const struct region_thread *thread)
{
	int32_t reader = load_shared(&header->reader);

	return reader != thread->tid && reader != READER_STUCK;
}

bool ring_write(const struct region *region, struct region_thread *thread, const void *records,
		size_t size, uint32_t count)
{
	struct region_header *header = region->header;
	uint64_t offset, ring_size;
	uint32_t number;

	if (!thread || (!find_claim(region, thread, &number) && !claim(region, thread, &number))) {
		if (thread && header->wait_for_ring && may_wait(header, thread))
			return false;
		__atomic_fetch_add(&header->lost, count, __ATOMIC_RELEASE);
		return true;
	}

	struct ring *ring = &header->rings[number];

	geometry_ring(&region->geometry, number, &offset, &ring_size);
	ring->pid = thread->pid;
	ring->tid = thread->tid;
	ring->place = header->places[number];
	ring->limit = 0; /* a trampoline has to look again */
	thread->ring = number + 1;
	if (append(ring, (uint8_t *)header + offset, ring_size, records, size))
		return true;
	if (header->wait_for_room && size + RECORD_SIZE <= ring_size && may_wait(header, thread))
		return false;
	store_shared(&ring->lost, ring->lost + count);
	return true;
}
