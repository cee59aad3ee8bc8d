#include "sdt-trace/tables/count.h"

#include <stdlib.h>

static struct row *find(struct counts *counts, const struct record *record)
{
	struct buffer *key = &counts->key;

	key->count = 0;
	buffer_add(key, &record->index, sizeof(record->index));
	buffer_add(key, record->probe, strlen(record->probe) + 1);
	if (record->end_probe)
		buffer_add(key, record->end_probe, strlen(record->end_probe) + 1);
	for (size_t i = 0; i < record->value_count; i++)
		value_add_to_key(key, &record->values[i]);
	if (record->frame_count) {
		buffer_add(key, record->frames, record->frame_count * sizeof(frame_ref));
		buffer_add(key, &record->stack_cut, sizeof(record->stack_cut));
	}
	return bytes_map_get(&counts->rows, key->items, key->count);
}

/* Adds a row for the key that find() last made. One allocation holds it and all that it names. */
static struct row *add_row(struct counts *counts, const struct record *record)
{
	size_t size = sizeof(struct row) + record_size(record);
	uint32_t order = (uint32_t)counts_size(counts);
	struct row *row =
		or_exit(bytes_map_add(&counts->rows, counts->key.items, counts->key.count, size));

	row->record = record_copy_to(row + 1, record);
	row->order = order;
	counts->bytes += size + counts->key.count;
	return row;
}

static struct row *overflow_row(struct counts *counts, const struct record *record)
{
	/* No hit has this key, so the row holds nothing but overflow. */
	struct record bare = {
		.probe = record->probe, .end_probe = record->end_probe, .index = ~record->index};
	struct row *row = find(counts, &bare);

	if (!row)
		row = add_row(counts, &bare);
	row->record->index = record->index;
	row->overflow = true;
	counts->overflow++;
	return row;
}

struct row *counts_add(struct counts *counts, const struct record *record)
{
	struct row *row = find(counts, record);

	if (!row) {
		bool full =
			counts_size(counts) >= COUNT_MAX_KEYS || counts->bytes >= COUNT_MAX_BYTES;

		row = full && (record->value_count || record->frame_count)
			      ? overflow_row(counts, record)
			      : add_row(counts, record);
	}
	row->count++;
	return row;
}

void counts_measure(struct counts *counts, const struct record *record, amount value, bool is_float)
{
	struct row *row = counts_add(counts, record);

	if (!row->histogram) {
		row->histogram = allocate(1, sizeof(*row->histogram));
		row->histogram->is_time = counts->is_time;
		counts->has_histograms = true;
		counts->bytes += sizeof(*row->histogram);
	}
	counts->bytes += histogram_add(row->histogram, value, is_float);
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *first = *(struct row *const *)left;
	const struct row *second = *(struct row *const *)right;
	const struct record *a = first->record, *b = second->record;
	int order = 0;

	if (first->histogram && first->histogram->is_time)
		order = COMPARE(second->histogram->integer_sum, first->histogram->integer_sum);
	if (!order)
		order = COMPARE(second->count, first->count);
	if (!order)
		order = COMPARE(a->index, b->index);
	if (!order)
		order = strcmp(a->probe, b->probe);
	if (!order && a->end_probe)
		order = strcmp(a->end_probe, b->end_probe);
	if (!order)
		order = COMPARE(b->value_count, a->value_count);
	for (size_t i = 0; !order && i < a->value_count; i++)
		order = value_compare(&a->values[i], &b->values[i]);
	return order ? order : COMPARE(first->order, second->order);
}

struct row **counts_sorted(const struct counts *counts)
{
	struct row **rows = allocate(counts_size(counts), sizeof(struct row *));
	struct row *row;

	/* Rows lie in memory in the order of their making, so from there a sort misses the cache
	 * least. */
	bytes_map_each(row, &counts->rows)
		rows[row->order] = row;
	qsort(rows, counts_size(counts), sizeof(struct row *), compare_rows);
	return rows;
}

void counts_clear(struct counts *counts)
{
	const struct row *row;

	for (size_t at = 0; counts->has_histograms && (row = bytes_map_next(&counts->rows, &at));) {
		free(row->histogram->bins);
		free(row->histogram);
	}
	bytes_map_free(&counts->rows);
	vec_free(&counts->key);
	*counts = (struct counts){.is_time = counts->is_time};
}
