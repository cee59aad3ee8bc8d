/* The distribution of numbers, in bins so narrow that a percentile is off by less than 2%. */
#pragma once

#include "aggregate/amount.h"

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
	struct sum sum;
	struct bin *bins; /* ascending */
	size_t bin_count;
	size_t capacity;
};

/* `value` is finite. Both are false if memory ran out. */
MUST_CHECK bool histogram_add(struct histogram *histogram, amount value, bool is_float);
MUST_CHECK bool histogram_merge(struct histogram *histogram, const struct histogram *other);

/* These three need a histogram that is not empty. Percentiles are by nearest rank. */
amount histogram_min(const struct histogram *histogram);
amount histogram_max(const struct histogram *histogram);
amount histogram_percentile(const struct histogram *histogram, double percent);

/* One bar: low <= value < high. */
struct bucket {
	amount low, high;
	uint64_t count;
};

/* Steps through the buckets that are not empty. Start with *position at 0. */
bool histogram_next_bucket(const struct histogram *histogram, size_t *position, struct bucket *out);

/* The bucket that `value` falls into, with a count of 0. */
struct bucket histogram_bucket_of(const struct histogram *histogram, amount value);
