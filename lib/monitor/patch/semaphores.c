#include "monitor/patch/semaphores.h"

/* Other tracers count in a semaphore too, so it is only ever stepped, and never past its ends. */
static bool step(const struct address_space *space, uint64_t address, bool up)
{
	uint16_t count;

	if (!address_space_read(space, address, &count, sizeof(count)) ||
	    count == (up ? UINT16_MAX : 0))
		return false;
	count = (uint16_t)(up ? count + 1 : count - 1);
	return address_space_write(space, address, &count, sizeof(count));
}

void semaphores_raise(struct address_space *space, size_t first)
{
	struct armed *armed = &space->armed;
	size_t kept = first;

	for (size_t i = first; i < armed->semaphores.count; i++)
		if (step(space, armed->semaphores.items[i], true))
			armed->semaphores.items[kept++] = armed->semaphores.items[i];
	armed->semaphores.count = kept;
}

void semaphores_lower(const struct address_space *space)
{
	vec_each(semaphore, &space->armed.semaphores)
		step(space, *semaphore, false);
}
