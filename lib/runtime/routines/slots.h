/* Finding the thread's slot in the index of rings. */
#pragma once

#include "runtime/routines/routine.h"
#include "runtime/table.h"

INLINED const struct slot *search_index(const struct region_header *header, uint64_t key)
{
	const struct slot *slot = table_first_slot(load_shared(&header->index), key, sizeof(*slot));

	for (const struct slot *end = slot + INDEX_WINDOW; slot < end; slot++)
		if (load_shared(&slot->key) == key)
			return slot;
	return NULL;
}

INLINED const struct slot *find_slot(const struct region_header *header, uint64_t key)
{
	const struct slot *slot = pointer_to(load_shared(&header->sole_slot));

	if (!slot)
		slot = search_index(header, key);
	/* The thread may share its thread pointer, or have changed it. */
	if (!slot)
		slot = search_index(header, (uint64_t)system_call(__NR_gettid, 0, 0, 0, 0));
	return slot;
}
