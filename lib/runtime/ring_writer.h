/*
 * Writing to a ring. A ring has one writer at a time: its thread, or the monitor while that thread
 * is stopped. Both make room by the code here.
 */
#pragma once

#include "runtime/freestanding.h"
#include "shm/layout.h"

/* The positions of the ring's head between which records can be written in one piece. */
struct ring_room {
	uint64_t start, end;
};

/*
 * Finds room for `size` bytes at the head, or returns false if the ring is too full. First it pads
 * the ring's end if the bytes would wrap, and it records any loss that the ring has not shown yet.
 *
 * A thread may be taken out at any instruction and start again. That does no harm: each of those
 * records is committed by one store, and a loss record holds a total, so it can be repeated.
 */
INLINED bool ring_make_room(const struct ring_view *view, uint64_t size, struct ring_room *room)
{
	struct ring *ring = view->control;

	store_shared(&ring->limit, 0);
	/* A second try follows the padding. Only a target that scribbles could ask for a third. */
	for (int tries = 0; tries < 2; tries++) {
		uint64_t head = load_shared(&ring->head), lost = load_shared(&ring->lost);
		uint64_t position = head & (view->size - sizeof(uint64_t));
		uint64_t to_end = view->size - position;
		uint64_t vacant = view->size - (head - load_shared(&ring->tail));
		uint64_t note_size = lost != ring->lost_noted ? RECORD_SIZE : 0;
		struct record *record = (struct record *)(view->data + position);

		if (lesser(note_size + size, to_end) > vacant)
			return false;
		if (note_size + size <= to_end) {
			*room = (struct ring_room){head + note_size, head + lesser(vacant, to_end)};
			if (note_size) {
				*record = (struct record){RECORD_LOSS, RECORD_SIZE, lost};
				store_shared(&ring->head, room->start);
				store_shared(&ring->lost_noted, lost);
			}
			return true;
		}
		if (position == 0)
			return false;
		record->id = RECORD_PAD;
		record->size = (uint32_t)to_end;
		store_shared(&ring->head, head + to_end);
	}
	return false;
}

/* Whether a RECORD_HELD has to come before the next hit. It holds a total too. */
INLINED bool ring_owes_held(const struct ring *ring)
{
	return ring->held != ring->held_noted;
}

/* Commits that record, for which room has just been made. */
INLINED void ring_note_held(const struct ring_view *view, uint64_t head)
{
	struct ring *ring = view->control;

	*(struct record *)(view->data + (head & (view->size - sizeof(uint64_t)))) =
		(struct record){RECORD_HELD, RECORD_SIZE, ring->held};
	store_shared(&ring->head, head + RECORD_SIZE);
	store_shared(&ring->held_noted, ring->held);
}

/* Commits `size` bytes of whole records, from outside the target. False if there is no room. */
bool ring_append(const struct ring_view *view, const void *records, size_t size);

/* Counts records that the monitor had no room for. */
static inline void ring_count_lost(const struct ring_view *view, uint32_t count)
{
	view->control->limit = 0; /* a trampoline has to note the loss before its next record */
	store_shared(&view->control->lost, view->control->lost + count);
}
