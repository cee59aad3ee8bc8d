/* A run of addresses. */
#pragma once

#include "base/util.h"

struct code_range {
	uint64_t start;
	uint64_t end; /* one past the last */
};

static inline bool code_range_has(const struct code_range *range, uint64_t address)
{
	return address >= range->start && address < range->end;
}
