#include "runtime/ring_writer.h"

#include <string.h>

bool ring_append(const struct ring_view *view, const void *records, size_t size)
{
	struct ring_room room;

	if (!ring_make_room(view, size, &room))
		return false;
	memcpy(view->data + (room.start & (view->size - sizeof(uint64_t))), records, size);
	store_shared(&view->control->head, room.start + size);
	return true;
}
