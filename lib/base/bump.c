#include "base/bump.h"

#include <string.h>

/* Each block is twice as large as the last, within these bounds. */
#define SMALLEST_BLOCK ((size_t)1 << 10)
#define LARGEST_BLOCK ((size_t)64 << 10)

struct bump_block {
	struct bump_block *previous;
	size_t size;
	char bytes[];
};

static bool add_block(struct bump *bump, size_t least)
{
	size_t due = bump->last ? MIN(2 * bump->last->size, LARGEST_BLOCK) : SMALLEST_BLOCK;
	size_t size = MAX(due, least);
	struct bump_block *block = malloc(sizeof(*block) + size);

	if (!block)
		return false;
	*block = (struct bump_block){bump->last, size};
	*bump = (struct bump){block, 0};
	return true;
}

void *bump_take(struct bump *bump, size_t size)
{
	size_t room = align_up(size, sizeof(void *));

	if ((!bump->last || room > bump->last->size - bump->used) && !add_block(bump, room))
		return NULL;
	bump->used += room;
	return bump->last->bytes + bump->used - room;
}

void *bump_copy(struct bump *bump, const void *data, size_t size)
{
	void *copy = bump_take(bump, size);

	return copy && size ? memcpy(copy, data, size) : copy;
}

void bump_free(struct bump *bump)
{
	while (bump->last) {
		struct bump_block *previous = bump->last->previous;

		free(bump->last);
		bump->last = previous;
	}
}
