/* Vectors whose items start with an address, as a struct code_range does, kept in its order. */
#pragma once

#include "base/range.h"

#define ranges_sort(vec) ranges_sort_items((vec)->items, (vec)->count, sizeof(*(vec)->items))

/* The same, where the items before position `first` are in order already. */
#define ranges_sort_in(vec, first) \
	ranges_sort_items_in((vec)->items, (vec)->count, sizeof(*(vec)->items), first)

/* How many of the sorted items start at or before the address. */
#define ranges_up_to(vec, link_address) \
	ranges_items_up_to((vec)->items, (vec)->count, sizeof(*(vec)->items), link_address)

/* The same, and quick if the answer is close to `*hint`, which is set to it. */
#define ranges_up_to_near(vec, link_address, hint)                                               \
	ranges_items_up_to_near((vec)->items, (vec)->count, sizeof(*(vec)->items), link_address, \
				hint)

size_t ranges_items_up_to_near(const void *items, size_t count, size_t item_size,
			       uint64_t link_address, size_t *hint);
void ranges_sort_items(void *items, size_t count, size_t item_size);
void ranges_sort_items_in(void *items, size_t count, size_t item_size, size_t first);
size_t ranges_items_up_to(const void *items, size_t count, size_t item_size, uint64_t link_address);
