#include "count.h"

#include <math.h>
#include <stdlib.h>

#define TAG_UNAVAILABLE 0
#define TAG_TRUNCATED 0x80

/* Values that print alike get one tag, though sites may declare them differently. */
static uint8_t tag_of(const struct value *value)
{
	if (value->error)
		return TAG_UNAVAILABLE;
	if (value->type == SDTRACE_TYPE_SIGNED && value->i64 >= 0)
		return SDTRACE_TYPE_UNSIGNED;
	return (uint8_t)(value->type | (value->truncated ? TAG_TRUNCATED : 0));
}

static void add_to_key(struct buffer *key, const struct value *value)
{
	uint8_t tag = tag_of(value);

	buffer_add(key, &tag, sizeof(tag));
	if (value_has_data(value)) {
		buffer_add(key, &value->size, sizeof(value->size));
		buffer_add(key, value->data, value->size);
	} else if (tag != TAG_UNAVAILABLE && !(tag == SDTRACE_TYPE_FLOAT && isnan(value->f64))) {
		buffer_add(key, &value->u64, sizeof(value->u64));
	} else {
		buffer_add(key, &(double){NAN}, sizeof(double));
	}
}

static struct row *find(struct counts *counts, const struct record *record)
{
	struct buffer *key = &counts->key;

	key->size = 0;
	buffer_add(key, &record->index, sizeof(record->index));
	buffer_add(key, record->probe, strlen(record->probe) + 1);
	for (size_t i = 0; i < record->value_count; i++)
		add_to_key(key, &record->values[i]);
	return table_get(&counts->rows, key->data, key->size);
}

static size_t row_size(const struct record *record)
{
	size_t size = sizeof(struct row) + record->value_count * sizeof(struct value);

	for (size_t i = 0; i < record->value_count; i++) {
		const struct value *value = &record->values[i];

		size += strlen(value->name) + 1;
		size += value->error ? strlen(value->error) + 1 : 0;
		size += value_has_data(value) ? value->size : 0;
	}
	return size;
}

static const char *keep(char **space, const char *data, size_t size)
{
	const char *copy = *space;

	*space = put_bytes(*space, data, size);
	return copy;
}

/* Adds a row for the key that find() last made. One allocation holds it and all that it names. */
static struct row *add_row(struct counts *counts, const struct record *record)
{
	size_t size = row_size(record);
	struct row *row = allocate(1, size);
	struct value *values = (struct value *)(row + 1);
	char *space = (char *)(values + record->value_count);

	row->record = (struct record){record->probe, record->index, values, record->value_count, 0};
	for (size_t i = 0; i < record->value_count; i++) {
		struct value *value = &values[i];

		*value = record->values[i];
		value->name = keep(&space, value->name, strlen(value->name) + 1);
		if (value_has_data(value))
			value->data = keep(&space, value->data, value->size);
		if (value->error)
			value->error = keep(&space, value->error, strlen(value->error) + 1);
	}
	table_add(&counts->rows, counts->key.data, counts->key.size, row);
	counts->bytes += size + counts->key.size;
	return row;
}

static struct row *overflow_row(struct counts *counts, const struct record *record)
{
	struct record bare = {.probe = record->probe, .index = record->index};
	struct row *row = find(counts, &bare);

	if (!row)
		row = add_row(counts, &bare);
	row->overflow = true;
	counts->overflow++;
	return row;
}

void counts_add(struct counts *counts, const struct record *record)
{
	struct row *row = find(counts, record);

	if (!row) {
		bool full =
			counts->rows.count >= COUNT_MAX_KEYS || counts->bytes >= COUNT_MAX_BYTES;

		row = full && record->value_count ? overflow_row(counts, record)
						  : add_row(counts, record);
	}
	row->count++;
}

static int compare_values(const struct value *a, const struct value *b)
{
	uint8_t tag = tag_of(a);

	if (tag != tag_of(b) || tag == TAG_UNAVAILABLE)
		return COMPARE(tag, tag_of(b));
	if (value_has_data(a)) {
		int order = memcmp(a->data, b->data, a->size < b->size ? a->size : b->size);

		return order ? order : COMPARE(a->size, b->size);
	}
	if (tag != SDTRACE_TYPE_FLOAT)
		return COMPARE(a->u64, b->u64);
	if (isnan(a->f64) || isnan(b->f64))
		return COMPARE(!isnan(b->f64), !isnan(a->f64));
	return COMPARE(a->f64, b->f64);
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = *(void *const *)left;
	const struct row *b = *(void *const *)right;
	int order = COMPARE(b->count, a->count);

	if (!order)
		order = COMPARE(a->record.index, b->record.index);
	if (!order)
		order = strcmp(a->record.probe, b->record.probe);
	if (!order)
		order = COMPARE(b->record.value_count, a->record.value_count);
	for (size_t i = 0; !order && i < a->record.value_count; i++)
		order = compare_values(&a->record.values[i], &b->record.values[i]);
	return order;
}

void **counts_sorted(const struct counts *counts)
{
	void **rows = table_values(&counts->rows);

	qsort(rows, counts->rows.count, sizeof(*rows), compare_rows);
	return rows;
}

void counts_free(struct counts *counts)
{
	table_free(&counts->rows);
	buffer_free(&counts->key);
}
