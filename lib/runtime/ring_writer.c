#include "runtime/ring_writer.h"

#include <string.h>

bool ring_append(const struct ring_view *view, const void *records, size_t size)
{
	struct ring_room room;

	if (ring_owes_held(view->control)) {
		if (!ring_make_room(view, RECORD_SIZE, &room))
			return false;
		ring_note_held(view, room.start);
	}
	if (!ring_make_room(view, size, &room))
		return false;
	memcpy(view->data + (room.start & (view->size - sizeof(uint64_t))), records, size);
	store_shared(&view->control->head, room.start + size);
	return true;
}
