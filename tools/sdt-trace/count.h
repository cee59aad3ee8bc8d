/* Counting hits by probe and by the values of their fields. All zeroes is an empty count. */
#pragma once

#include "buffer.h"
#include "record.h"
#include "table.h"

#define COUNT_MAX_KEYS 1000000
#define COUNT_MAX_BYTES ((size_t)256 << 20)

struct row {
	struct record record;
	uint64_t count;
	bool overflow; /* the probe's hits whose values found no room */
};

struct counts {
	struct table rows;
	struct buffer key;
	size_t bytes;
	uint64_t overflow; /* hits in such rows */
};

void counts_add(struct counts *counts, const struct record *record);

/* A new array of the counts->rows.count rows, the most frequent first. */
void **counts_sorted(const struct counts *counts);

void counts_free(struct counts *counts);
