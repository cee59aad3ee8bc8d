/* The figures of a snapshot's rows, and the order that they give. */
#include <math.h>

#include "aggregate/snapshot.h"

static const struct row *row_of(const struct sdtrace_row *row)
{
	return (const struct row *)row;
}

static struct sum sum_of(amount value, bool is_float)
{
	struct sum sum = {0};

	sum_add(&sum, value, is_float);
	return sum;
}

static struct sum figure_of(const struct row *row, enum sdtrace_figure figure)
{
	const struct histogram *histogram = row->histogram;
	const struct profile *profile = row->profile;
	const struct backlog *backlog = row->backlog;

	switch (figure) {
	case SDTRACE_FIGURE_COUNT:
		return (struct sum){.of_integers = row->public.count};
	case SDTRACE_FIGURE_SUM:
		if (profile)
			return (struct sum){.of_integers = profile->total.time};
		return histogram ? histogram->sum : backlog ? backlog->sum : (struct sum){0};
	case SDTRACE_FIGURE_MIN:
		return sum_of(histogram ? histogram_min(histogram) : 0, row->public.has_floats);
	case SDTRACE_FIGURE_MAX:
		return sum_of(histogram ? histogram_max(histogram) : 0, row->public.has_floats);
	case SDTRACE_FIGURE_SELF:
		return (struct sum){.of_integers = profile ? profile->self.time : 0};
	case SDTRACE_FIGURE_UNFINISHED:
		return (struct sum){.of_integers = profile ? profile->unfinished : 0};
	case SDTRACE_FIGURE_OLDEST:
		return (struct sum){.of_integers = backlog ? backlog->oldest : 0};
	case SDTRACE_FIGURE_DOUBTFUL:
		return (struct sum){.of_integers = backlog ? backlog->doubtful : 0};
	}
	return (struct sum){0};
}

static struct sdtrace_amount publish(struct sum sum)
{
	return (struct sdtrace_amount){(double)sum_amount(&sum), (int64_t)(sum.of_integers >> 64),
				       (uint64_t)sum.of_integers};
}

struct sdtrace_amount sdtrace_row_figure(const struct sdtrace_row *row, enum sdtrace_figure figure)
{
	return publish(row ? figure_of(row_of(row), figure) : (struct sum){0});
}

struct sdtrace_amount sdtrace_row_percentile(const struct sdtrace_row *row, double percent)
{
	const struct histogram *histogram = row ? row_of(row)->histogram : NULL;

	if (!histogram || isnan(percent))
		return (struct sdtrace_amount){0};
	return publish(sum_of(histogram_percentile(histogram, percent), row->has_floats));
}

static struct sdtrace_bucket publish_bucket(struct bucket bucket)
{
	return (struct sdtrace_bucket){(double)bucket.low, (double)bucket.high, bucket.count};
}

struct sdtrace_bucket sdtrace_row_bucket(const struct sdtrace_row *row, size_t index)
{
	const struct histogram *histogram = row ? row_of(row)->histogram : NULL;
	struct bucket bucket;

	for (size_t at = 0; histogram && histogram_next_bucket(histogram, &at, &bucket);)
		if (!index--)
			return publish_bucket(bucket);
	return (struct sdtrace_bucket){0};
}

struct sdtrace_bucket sdtrace_row_bucket_of(const struct sdtrace_row *row, double value)
{
	const struct histogram *histogram = row ? row_of(row)->histogram : NULL;

	if (!histogram || !isfinite(value) ||
	    (histogram->is_time && (value < 0 || value >= (double)UINT64_MAX)))
		return (struct sdtrace_bucket){0};
	return publish_bucket(histogram_bucket_of(histogram, value));
}

double sdtrace_row_hits_within(const struct sdtrace_row *row, enum sdtrace_figure figure,
			       enum sdtrace_mechanism mechanism)
{
	const struct profile *profile = row ? row_of(row)->profile : NULL;

	if (!profile || !effort_counts(mechanism) ||
	    (figure != SDTRACE_FIGURE_SUM && figure != SDTRACE_FIGURE_SELF))
		return 0;

	const struct effort *effort =
		figure == SDTRACE_FIGURE_SUM ? &profile->total : &profile->self;

	return (double)effort->half_hits[mechanism - SDTRACE_SITE_JUMP] / 2;
}

/* ---- Order ---- */

static int compare_keys(const struct row *first, const struct row *second)
{
	const struct hit *a = row_key(first), *b = row_key(second);
	int order = COMPARE(a->public.probe->id, b->public.probe->id);

	if (!order)
		order = strcmp(a->public.name, b->public.name);
	if (!order)
		order = strcmp(first->public.end_name ?: "", second->public.end_name ?: "");
	if (!order)
		order = COMPARE(b->public.field_count, a->public.field_count);
	for (size_t i = 0; !order && i < a->public.field_count; i++)
		order = sdtrace_field_compare(&a->fields[i], &b->fields[i]);
	return order ? order : COMPARE(first->order, second->order);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct row *first = *(struct row *const *)left, *second = *(struct row *const *)right;
	enum sdtrace_figure figure = *(const enum sdtrace_figure *)context;
	int order = 0;

	if (figure != SDTRACE_FIGURE_COUNT) {
		struct sum a = figure_of(first, figure), b = figure_of(second, figure);

		order = COMPARE(sum_amount(&b), sum_amount(&a));
	}
	if (!order)
		order = COMPARE(second->public.count, first->public.count);
	return order ? order : compare_keys(first, second);
}

void sdtrace_snapshot_sort(struct sdtrace_snapshot *snapshot, enum sdtrace_figure figure)
{
	if (snapshot && snapshot->rows.all.count)
		qsort_r(snapshot->rows.all.items, snapshot->rows.all.count, sizeof(struct row *),
			compare_rows, &figure);
}
