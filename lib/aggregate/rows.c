#include "aggregate/rows.h"

static void make_key(struct key *key, const struct hit *hit, const char *end_name, bool is_overflow)
{
	const struct sdtrace_hit *head = &hit->public;
	const uintptr_t words[] = {(uintptr_t)head->probe | is_overflow, (uintptr_t)head->name,
				   (uintptr_t)end_name};

	key_clear(key);
	key_add(key, words, sizeof(words));
	for (size_t i = 0; i < head->field_count; i++)
		field_add_to_key(key, &hit->fields[i]);
	if (head->frame_count) {
		key_add(key, hit->frames, head->frame_count * sizeof(frame_ref));
		key_add(key, &head->stack_cut, sizeof(head->stack_cut));
	}
}

uint64_t rows_hash(struct rows *rows, const struct hit *key)
{
	make_key(&rows->key, key, NULL, false);
	return hash_bytes(0, rows->key.bytes.items, rows->key.bytes.count);
}

static void *new_part(struct rows *rows, size_t size)
{
	void *part = calloc(1, size);

	rows->bytes += size;
	rows->key.out_of_memory |= !part;
	return part;
}

static void add_parts(struct rows *rows, struct row *row)
{
	if (rows->kind == SDTRACE_TABLE_OUTSTANDING || rows->kind == SDTRACE_TABLE_LEAKS)
		row->backlog = new_part(rows, sizeof(*row->backlog));
	else if (rows->kind != SDTRACE_TABLE_COUNT)
		row->histogram = new_part(rows, sizeof(*row->histogram));
	if (rows->kind == SDTRACE_TABLE_CALLS)
		row->profile = new_part(rows, sizeof(*row->profile));
	if (row->histogram)
		row->histogram->is_time = rows->kind != SDTRACE_TABLE_HISTOGRAM;
}

/* Adds a row for the key that was last made. One allocation holds it and all that it names. */
static struct row *add_row(struct rows *rows, const struct hit *key, const char *end_name,
			   bool is_overflow)
{
	const struct bytes *bytes = &rows->key.bytes;
	size_t size = sizeof(struct row) + hit_size(key);
	struct row *row = vec_reserve(&rows->all, 1)
				  ? bytes_map_add(&rows->by_key, bytes->items, bytes->count, size)
				  : NULL;

	if (!row)
		return NULL;
	row->public = (struct sdtrace_row){.key = &hit_copy_to(row + 1, key)->public,
					   .end_name = end_name,
					   .is_overflow = is_overflow};
	row->order = rows->all.count;
	rows->all.items[rows->all.count++] = row;
	rows->bytes += size + bytes->count;
	add_parts(rows, row);
	return row;
}

static struct row *obtain(struct rows *rows, const struct hit *key, const char *end_name,
			  bool is_overflow)
{
	make_key(&rows->key, key, end_name, is_overflow);

	struct row *row =
		bytes_map_get(&rows->by_key, rows->key.bytes.items, rows->key.bytes.count);
	bool is_full = rows->all.count >= SDTRACE_ROWS_MAX || rows->bytes >= SDTRACE_ROW_BYTES_MAX;

	if (!row && is_full && (key->public.field_count || key->public.frame_count)) {
		struct hit bare = *key;

		bare.public.field_count = bare.public.frame_count = 0;
		bare.public.stack_cut = false;
		return obtain(rows, &bare, end_name, true);
	}
	if (!row)
		row = add_row(rows, key, end_name, is_overflow);
	return unlikely(rows->key.out_of_memory) ? NULL : row;
}

struct row *rows_obtain(struct rows *rows, const struct hit *key, const char *end_name)
{
	return obtain(rows, key, end_name, false);
}

struct row *rows_obtain_like(struct rows *rows, const struct row *other)
{
	return obtain(rows, row_key(other), other->public.end_name, other->public.is_overflow);
}

bool rows_measure(struct rows *rows, struct row *row, amount value, bool is_float)
{
	size_t capacity = row->histogram->capacity;
	bool ok = histogram_add(row->histogram, value, is_float);

	rows->bytes += (row->histogram->capacity - capacity) * sizeof(struct bin);
	row->public.count++;
	row->public.has_floats |= is_float;
	return ok;
}

void backlog_add(struct backlog *backlog, uint64_t age, bool is_doubtful, amount value,
		 bool is_float)
{
	backlog->count++;
	backlog->oldest = MAX(backlog->oldest, age);
	backlog->doubtful += is_doubtful;
	backlog->has_floats |= is_float;
	sum_add(&backlog->sum, value, is_float);
}

void row_add_backlog(struct row *row, const struct backlog *more)
{
	struct backlog *backlog = row->backlog;

	row->public.count = backlog->count += more->count;
	row->public.has_floats = backlog->has_floats |= more->has_floats;
	backlog->oldest = MAX(backlog->oldest, more->oldest);
	backlog->doubtful += more->doubtful;
	sum_merge(&backlog->sum, &more->sum);
}

static bool merge_row(struct rows *rows, struct row *row, const struct row *other)
{
	if (row->backlog) {
		row_add_backlog(row, other->backlog);
		return true;
	}
	row->public.count += other->public.count;
	row->public.has_floats |= other->public.has_floats;
	if (row->profile) {
		effort_add(&row->profile->total, &other->profile->total);
		effort_add(&row->profile->self, &other->profile->self);
		row->profile->unfinished += other->profile->unfinished;
	}
	if (!row->histogram)
		return true;

	size_t capacity = row->histogram->capacity;
	bool ok = histogram_merge(row->histogram, other->histogram);

	rows->bytes += (row->histogram->capacity - capacity) * sizeof(struct bin);
	return ok;
}

bool rows_merge(struct rows *rows, const struct rows *other)
{
	vec_each(each, &other->all) {
		if (!(*each)->public.count)
			continue;

		struct row *row = rows_obtain_like(rows, *each);

		if (!row || !merge_row(rows, row, *each))
			return false;
	}
	return true;
}

void rows_clear(struct rows *rows)
{
	for (size_t i = 0; rows->kind != SDTRACE_TABLE_COUNT && i < rows->all.count; i++) {
		struct row *row = rows->all.items[i];

		if (row->histogram)
			free(row->histogram->bins);
		free(row->histogram);
		free(row->profile);
		free(row->backlog);
	}
	bytes_map_free(&rows->by_key);
	vec_free(&rows->all);
	vec_free(&rows->key.bytes);
	*rows = (struct rows){.kind = rows->kind};
}
