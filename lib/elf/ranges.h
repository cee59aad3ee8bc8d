/* Vectors whose items start with a struct code_range, kept in order of its start. */
#pragma once

#include "base/range.h"

#define ranges_sort(vec) ranges_sort_items((vec)->items, (vec)->count, sizeof(*(vec)->items))

/* How many of the sorted items start at or before the address. */
#define ranges_up_to(vec, link_address) \
	ranges_items_up_to((vec)->items, (vec)->count, sizeof(*(vec)->items), link_address)

void ranges_sort_items(void *items, size_t count, size_t item_size);
size_t ranges_items_up_to(const void *items, size_t count, size_t item_size, uint64_t link_address);
