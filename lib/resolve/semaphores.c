#include "resolve/semaphores.h"

/*
 * The kernel takes the first writable mapping of the semaphore's page. lld and mold pack segments
 * closely, so that can be another segment's copy of the page, which the program never looks at.
 */
bool kernel_can_raise(const struct object *object, const struct site_spec *site)
{
	const struct segment *own = object_segment_at(object, site->semaphore);
	uint64_t offset = site->semaphore_offset;
	size_t count;
	const struct segment *segments = object_segments(object, &count);

	if (!offset || offset > UINT32_MAX)
		return false;
	for (const struct segment *other = segments; other < segments + count; other++)
		if (other != own && other->writable &&
		    offset >= align_down(other->file_offset, page_size()) &&
		    offset < align_up(other->file_offset + other->file_size, page_size()))
			return false;
	return true;
}
