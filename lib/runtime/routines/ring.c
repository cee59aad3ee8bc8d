/*
 * The routine that finds the thread's ring and room in it. A trampoline only calls it if the ring
 * is not in the first slot that it tries, or if the head has come to the ring's limit.
 */
#include <linux/futex.h>
#include <linux/time.h>

#include "runtime/ring_writer.h"
#include "runtime/routines/slots.h"

/* A thread that waits for room looks this often whether the monitor is still alive. */
#define ROOM_TIMEOUT_NS 20000000

/* The reader's own thread must not wait for itself. */
INLINED bool reader_can_make_room(const struct region_header *header, const struct ring *ring)
{
	int32_t reader = load_shared(&header->reader);

	return reader != ring->tid && reader != READER_STUCK;
}

INLINED uint64_t time_now(struct ring *ring)
{
	system_call(__NR_clock_gettime, CLOCK_MONOTONIC, (uintptr_t)ring->clock, 0, 0);
	return ring->clock[0] * 1000000000 + ring->clock[1];
}

/* If the monitor takes the thread out, it finishes the account of the wait from `held_since`. */
INLINED void wait_for_room(struct ring *ring)
{
	static const struct __kernel_timespec timeout = {0, ROOM_TIMEOUT_NS};

	store_shared(&ring->held_since, time_now(ring));
	store_shared(&ring->waiting, 1);
	system_call(__NR_futex, (uintptr_t)&ring->waiting, FUTEX_WAIT, 1, (uintptr_t)&timeout);

	uint64_t waited = time_now(ring);

	waited -= ring->held_since;
	store_shared(&ring->held_since, 0);
	store_shared(&ring->held, ring->held + waited);
}

INLINED bool give_up(struct call *call, uint64_t verdict)
{
	call->last = verdict;
	return false;
}

INLINED bool ask_for_larger_ring(struct call *call, struct ring *ring)
{
	store_shared(&ring->held_since, time_now(ring));
	store_shared(&ring->has_asked, 1);
	return give_up(call, NO_ROOM_RING_DOORBELL);
}

/*
 * Takes the thread's key in `last` and the size of its records in `argument`. If it succeeds,
 * `last` is the thread's slot. If not, `last` is NO_ROOM_UNWANTED, NO_ROOM_RING_DOORBELL, or the
 * address of the counter that the trampoline adds the lost records to.
 */
ROUTINE(find_ring)
{
	const struct region_header *header = pointer_to(call->link->header);
	const struct slot *slot = find_slot(header, call->last);

	/*
	 * The trampoline has no use for `held` and `record` yet, and keeping them would take stack.
	 */
	call->held = 0;
	call->record = NULL;
	if (!slot)
		return give_up(call, NO_ROOM_RING_DOORBELL);
	for (;;) {
		struct ring *ring = pointer_to(slot->ring);
		struct ring_view view = {ring, pointer_to(slot->data),
					 slot->mask + sizeof(uint64_t)};
		struct ring_room room;

		if (!slot->mask)
			return give_up(call, NO_ROOM_UNWANTED);
		if (RECORD_SIZE + call->argument > view.size)
			return ask_for_larger_ring(call, ring);
		if (ring_owes_held(ring) && ring_make_room(&view, RECORD_SIZE, &room))
			ring_note_held(&view, room.start);
		if (!ring_owes_held(ring) && ring_make_room(&view, call->argument, &room)) {
			store_shared(&ring->limit, room.end);
			call->last = (uintptr_t)slot;
			return true;
		}
		if (ring->head >= ring->ask_from)
			return ask_for_larger_ring(call, ring);
		if (!header->wait_for_room)
			return give_up(call, (uintptr_t)&ring->lost);
		if (!(load_shared(&header->alive) & FUTEX_TID_MASK))
			return give_up(call, NO_ROOM_UNWANTED);
		if (!reader_can_make_room(header, ring))
			return give_up(call, (uintptr_t)&ring->lost);
		wait_for_room(ring);
	}
}
