/* A table's rows: one for each name, values of fields and stack. */
#pragma once

#include "aggregate/effort.h"
#include "aggregate/histogram.h"
#include "aggregate/hit.h"

/* What a table of calls knows besides their durations. */
struct profile {
	struct effort total; /* in which at least one of the row's calls was open in its lane */
	struct effort self;
	uint64_t unfinished;
};

/* Spans or blocks that are open. */
struct backlog {
	uint64_t count;
	uint64_t oldest;
	uint64_t doubtful;
	bool has_floats;
	struct sum sum;
};

/* Each of the last three is NULL where the table's kind lacks it. */
struct row {
	struct sdtrace_row public;
	size_t order; /* of its first hit, which settles ties between stacks */
	struct histogram *histogram;
	struct profile *profile;
	struct backlog *backlog;
};

/* All zeroes but the kind is an empty one. */
struct rows {
	enum sdtrace_table_kind kind;
	struct bytes_map by_key;
	VEC(struct row *) all;
	struct key key;
	size_t bytes;
};

static inline const struct hit *row_key(const struct row *row)
{
	return (const struct hit *)row->public.key;
}

/*
 * The key's row, or at the limits its name's overflow row. Equal names must be the same pointer.
 * NULL if memory ran out.
 */
struct row *rows_obtain(struct rows *rows, const struct hit *key, const char *end_name);

/* Obtains the row that stands here for one of another table. */
struct row *rows_obtain_like(struct rows *rows, const struct row *other);

/* A hash of what tells rows apart, the end's name aside. */
uint64_t rows_hash(struct rows *rows, const struct hit *key);

/* These two count a value of a row's histogram, and add all of another table. */
MUST_CHECK bool rows_measure(struct rows *rows, struct row *row, amount value, bool is_float);
MUST_CHECK bool rows_merge(struct rows *rows, const struct rows *other);

/* Counts one open span or block. */
void backlog_add(struct backlog *backlog, uint64_t age, bool is_doubtful, amount value,
		 bool is_float);

void row_add_backlog(struct row *row, const struct backlog *more);

/* Frees the rows, and leaves the table ready for more. */
void rows_clear(struct rows *rows);
