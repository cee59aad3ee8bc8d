/* The distribution of numbers, in bins so narrow that a percentile is off by less than 2%. */
#pragma once

#include "sdt-trace/support/tool.h"

/* This type holds every 64-bit integer and every double exactly, on x86-64 and on arm64. */
typedef long double amount;

struct bin {
	int32_t key;
	uint64_t count;
	amount least, most;
};

/* All zeroes is an empty one. */
struct histogram {
	bool is_time; /* nanoseconds, whose bars step by 1, 2, 5 and not by powers of two */
	bool has_floats;
	uint64_t count;
	__int128 integer_sum;
	amount float_sum;
	struct bin *bins; /* ascending */
	size_t bin_count;
	size_t capacity;
};

/* `value` is finite. Returns by how many bytes the histogram grew. */
size_t histogram_add(struct histogram *histogram, amount value, bool is_float);

/* These four need a histogram that is not empty. Percentiles are by nearest rank. */
amount histogram_min(const struct histogram *histogram);
amount histogram_max(const struct histogram *histogram);
amount histogram_sum(const struct histogram *histogram);
amount histogram_percentile(const struct histogram *histogram, unsigned int percent);

/* One bar: low <= value < high. */
struct bucket {
	amount low, high;
	uint64_t count;
};

/* Steps through the buckets that are not empty. Start with *position at 0. */
bool histogram_next_bucket(const struct histogram *histogram, size_t *position, struct bucket *out);

/* The bucket that `value` falls into, with a count of 0. */
struct bucket histogram_bucket_of(const struct histogram *histogram, amount value);
