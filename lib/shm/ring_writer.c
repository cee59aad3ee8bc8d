#include "shm/ring_writer.h"

#include <string.h>

bool ring_append(const struct ring_view *view, const void *records, size_t size)
{
	struct ring *ring = view->control;

	ring->limit = 0; /* a trampoline has to look again */
	/* The second try comes after a wrap. */
	for (int tries = 0; tries < 2; tries++) {
		uint64_t head = load_shared(&ring->head);
		uint64_t position = head & (view->size - 8);
		uint64_t to_end = view->size - position;
		uint64_t room = view->size - (head - load_shared(&ring->tail));
		struct record note = {RECORD_LOSS, RECORD_SIZE, ring->lost};
		size_t note_size = note.ticks != ring->lost_noted ? RECORD_SIZE : 0;

		if (MIN(note_size + size, to_end) > room)
			return false;
		if (note_size + size <= to_end) {
			memcpy(view->data + position, &note, note_size);
			memcpy(view->data + position + note_size, records, size);
			ring->lost_noted = note.ticks;
			store_shared(&ring->head, head + note_size + size);
			return true;
		}
		if (position == 0)
			return false;
		note = (struct record){RECORD_PAD, (uint32_t)to_end, 0};
		memcpy(view->data + position, &note, offsetof(struct record, ticks));
		store_shared(&ring->head, head + to_end);
	}
	return false;
}
