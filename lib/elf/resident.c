#include "elf/resident.h"

#include <sys/mman.h>

#include "elf/internal.h"

#define WINDOW_SIZE ((size_t)2 << 20)
#define WINDOW_OVERLAP 32
#define MOVES_PER_RELEASE 1024

/* An image that is not our own mapping may be libelf's only copy of what it has read. */
void object_release_bytes(const struct object *object, const uint8_t *bytes, size_t size)
{
	uintptr_t start = align_down((uintptr_t)bytes, page_size());

	if (object->owns_image)
		madvise(as_pointer(start), (uintptr_t)bytes + size - start, MADV_DONTNEED);
}

void object_release_pages(const struct object *object)
{
	object_release_bytes(object, object->image, object->size);
}

void object_move_on(struct object *object)
{
	if (++object->moves % MOVES_PER_RELEASE)
		return;
	vec_each(segment, &object->segments)
		if (segment->executable)
			object_release_bytes(object, segment->bytes, segment->file_size);
}

bool object_next_window(const struct object *object, struct code_window *window)
{
	const struct segment *segment = window->segment ?: object->segments.items;
	size_t offset = 0;

	if (window->segment) {
		offset = window->link_address - segment->link_address + window->size;
		if (segment->file_size > WINDOW_SIZE)
			object_release_bytes(object, window->bytes, window->size);
	}
	for (; segment && segment < object->segments.items + object->segments.count;
	     segment++, offset = 0) {
		size_t left = segment->file_size - offset;

		if (!segment->executable || !left)
			continue;
		*window = (struct code_window){
			segment, segment->bytes + offset, segment->link_address + offset,
			MIN(left, WINDOW_SIZE), MIN(left, WINDOW_SIZE + WINDOW_OVERLAP)};
		return true;
	}
	return false;
}
