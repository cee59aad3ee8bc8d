/* Counting hits by probe, by the values of their fields and by stack. All zeroes is an empty count.
 */
#pragma once

#include "buffer.h"
#include "histogram.h"
#include "record.h"
#include "table.h"

#define COUNT_MAX_KEYS 1000000
#define COUNT_MAX_BYTES ((size_t)256 << 20)

struct row {
	struct record *record;
	struct histogram *histogram; /* or NULL */
	uint64_t count;
	uint32_t order; /* of its first hit, which settles ties between stacks */
	bool overflow;	/* the probe's hits whose values found no room */
};

struct counts {
	struct table rows;
	struct buffer key;
	size_t bytes;
	uint64_t overflow; /* hits in such rows */
	bool has_histograms;
	bool is_time; /* what they measure is nanoseconds */
};

/* Use one of these two for all of a count. */
struct row *counts_add(struct counts *counts, const struct record *record);
void counts_measure(struct counts *counts, const struct record *record, amount value,
		    bool is_float);

/* A new array of the counts->rows.count rows: the most time first, or else the most frequent. */
struct row **counts_sorted(const struct counts *counts);

/* Frees the rows, and leaves it ready for more. */
void counts_clear(struct counts *counts);
