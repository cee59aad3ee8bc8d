#include "aggregate/histogram.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Each power of two has 32 bins, so a bin's middle is within 1/64 of any value in it. */
#define FINE_BITS 5
#define FRACTION_BITS (DBL_MANT_DIG - 1)

/*
 * The bits of |value| as a double, which grow with it. They are rounded so that a power of two is
 * always at the low end of its bin, whatever its sign.
 */
static uint64_t magnitude_bits(amount value)
{
	double magnitude = (double)fabsl(value);
	uint64_t bits;

	memcpy(&bits, &magnitude, sizeof(bits));
	return bits - (value < 0 ? magnitude >= -value : magnitude > value);
}

/*
 * Returns the index of the first of 0, 1, 2, 5, 10, 20, ... above `time`. *high is that step, and
 * *low the one before.
 */
static int32_t time_step(uint64_t time, uint64_t *low, uint64_t *high)
{
	int32_t step = 0;

	for (*low = 0, *high = 1; *high <= time && *high < UINT64_MAX / 3; step++) {
		*low = *high;
		*high = step % 3 == 1 ? *high / 2 * 5 : *high * 2;
	}
	return step;
}

static int32_t key_of(const struct histogram *histogram, amount value)
{
	int32_t key = (int32_t)(magnitude_bits(value) >> (FRACTION_BITS - FINE_BITS));
	uint64_t low, high;

	/* Adding the step splits each bin that lies across two bars. */
	if (histogram->is_time)
		key += time_step((uint64_t)value, &low, &high);
	return value < 0 ? -1 - key : key + (value > 0);
}

/*
 * The array of bins grows from a single one, unlike a vector, since a million rows may have one bin
 * each.
 */
static bool insert(struct histogram *histogram, size_t at, const struct bin *bin)
{
	if (histogram->bin_count == histogram->capacity) {
		size_t capacity = 2 * histogram->capacity + 1;
		struct bin *bins = reallocarray(histogram->bins, capacity, sizeof(*bin));

		if (!bins)
			return false;
		histogram->bins = bins;
		histogram->capacity = capacity;
	}
	memmove(&histogram->bins[at + 1], &histogram->bins[at],
		(histogram->bin_count++ - at) * sizeof(*bin));
	histogram->bins[at] = *bin;
	return true;
}

static bool add_bin(struct histogram *histogram, const struct bin *more)
{
	size_t at = 0;

	for (size_t end = histogram->bin_count; at < end;) {
		size_t middle = (at + end) / 2;

		if (histogram->bins[middle].key < more->key)
			at = middle + 1;
		else
			end = middle;
	}
	if (at == histogram->bin_count || histogram->bins[at].key != more->key) {
		if (!insert(histogram, at, more))
			return false;
	} else {
		struct bin *bin = &histogram->bins[at];

		bin->count += more->count;
		bin->least = MIN(bin->least, more->least);
		bin->most = MAX(bin->most, more->most);
	}
	histogram->count += more->count;
	return true;
}

bool histogram_add(struct histogram *histogram, amount value, bool is_float)
{
	histogram->has_floats |= is_float;
	sum_add(&histogram->sum, value, is_float);
	return add_bin(histogram, &(struct bin){key_of(histogram, value), 1, value, value});
}

bool histogram_merge(struct histogram *histogram, const struct histogram *other)
{
	histogram->has_floats |= other->has_floats;
	sum_merge(&histogram->sum, &other->sum);
	for (size_t i = 0; i < other->bin_count; i++)
		if (!add_bin(histogram, &other->bins[i]))
			return false;
	return true;
}

amount histogram_min(const struct histogram *histogram)
{
	return histogram->bins[0].least;
}

amount histogram_max(const struct histogram *histogram)
{
	return histogram->bins[histogram->bin_count - 1].most;
}

amount histogram_percentile(const struct histogram *histogram, double percent)
{
	amount exact_rank = (amount)histogram->count * MIN(MAX(percent, 0), 100) / 100;
	uint64_t rank = (uint64_t)exact_rank;
	const struct bin *bin = histogram->bins;

	rank += !rank || rank < exact_rank;
	for (; rank > bin->count; bin++)
		rank -= bin->count;
	if (rank == bin->count)
		return bin->most;

	amount half = rank == 1 ? 0 : (bin->most - bin->least) / 2;

	return bin->least + (histogram->has_floats ? half : (amount)(uint64_t)half);
}

struct bucket histogram_bucket_of(const struct histogram *histogram, amount value)
{
	if (histogram->is_time) {
		uint64_t low, high;

		time_step((uint64_t)value, &low, &high);
		return (struct bucket){low, high, 0};
	}
	if (value == 0)
		return (struct bucket){0, histogram->has_floats ? DBL_TRUE_MIN : 1, 0};

	uint64_t bits = magnitude_bits(value) >> FRACTION_BITS << FRACTION_BITS;
	double power;

	memcpy(&power, &bits, sizeof(power));

	amount near = bits ? power : value > 0 ? DBL_TRUE_MIN : 0;
	amount far = bits ? 2 * (amount)power : DBL_MIN;

	if (value > 0)
		return (struct bucket){near, far, 0};
	return (struct bucket){-far, near < 1 && !histogram->has_floats ? 0 : 0 - near, 0};
}

bool histogram_next_bucket(const struct histogram *histogram, size_t *position, struct bucket *out)
{
	if (*position == histogram->bin_count)
		return false;
	*out = histogram_bucket_of(histogram, histogram->bins[*position].least);
	do
		out->count += histogram->bins[(*position)++].count;
	while (*position < histogram->bin_count && histogram->bins[*position].least < out->high);
	return true;
}
