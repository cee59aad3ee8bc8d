/* Counting hits by probe, by the values of their fields and by stack. */
#pragma once

#include "base/map.h"
#include "sdt-trace/support/buffer.h"
#include "sdt-trace/tables/histogram.h"
#include "sdt-trace/tables/record.h"

#define COUNT_MAX_KEYS 1000000
#define COUNT_MAX_BYTES ((size_t)256 << 20)

struct row {
	struct record *record;
	struct histogram *histogram; /* or NULL */
	uint64_t count;
	uint32_t order; /* of its first hit, which settles ties between stacks */
	bool overflow;	/* it counts the probe's hits whose values found no room */
};

/* All zeroes is an empty one. */
struct counts {
	struct bytes_map rows;
	struct buffer key;
	size_t bytes;
	uint64_t overflow; /* hits in overflow rows */
	bool has_histograms;
	bool is_time; /* the histograms measure nanoseconds */
};

static inline size_t counts_size(const struct counts *counts)
{
	return bytes_map_count(&counts->rows);
}

/*
 * Both functions count a hit, and the second also adds a value to the row's histogram. A table uses
 * only one of them.
 */
struct row *counts_add(struct counts *counts, const struct record *record);
void counts_measure(struct counts *counts, const struct record *record, amount value,
		    bool is_float);

/* A new array of the counts_size() rows: the most time first, or else the most frequent. */
struct row **counts_sorted(const struct counts *counts);

/* Frees the rows, and leaves the table ready for more. */
void counts_clear(struct counts *counts);
