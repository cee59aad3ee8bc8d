/* A run of addresses. */
#pragma once

#include "base/util.h"

struct code_range {
	uint64_t start;
	uint64_t end; /* one past the last */
};

struct code_ranges {
	struct code_range *items;
	size_t count;
	size_t capacity;
};

static inline bool code_range_has(const struct code_range *range, uint64_t address)
{
	return address >= range->start && address < range->end;
}

/* The first of the ranges that has the address, or NULL. */
static inline struct code_range *code_ranges_find(const struct code_ranges *ranges,
						  uint64_t address)
{
	for (size_t i = 0; i < ranges->count; i++)
		if (code_range_has(&ranges->items[i], address))
			return &ranges->items[i];
	return NULL;
}
