#include "elf/resident.h"

#include <sys/mman.h>

#include "elf/internal.h"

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
