#include "aggregate/snapshot.h"

#include <stddef.h>

/* The totals that count, and so can be added and subtracted. */
static const size_t counters[] = {
	offsetof(struct sdtrace_totals, hits),	    offsetof(struct sdtrace_totals, kept),
	offsetof(struct sdtrace_totals, lost),	    offsetof(struct sdtrace_totals, skipped),
	offsetof(struct sdtrace_totals, unmatched), offsetof(struct sdtrace_totals, dropped),
	offsetof(struct sdtrace_totals, overflow),  offsetof(struct sdtrace_totals, entered),
};

static void add_counters(struct sdtrace_totals *to, const struct sdtrace_totals *from, int sign)
{
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		*(uint64_t *)(void *)((char *)to + counters[i]) +=
			(uint64_t)sign *
			*(const uint64_t *)(const void *)((const char *)from + counters[i]);
}

static double share_of(uint64_t lost, uint64_t records)
{
	return lost ? (double)lost / ((double)lost + (double)records) : 0;
}

static uint64_t overflow_count(const struct rows *rows)
{
	uint64_t count = 0;

	vec_each(row, &rows->all)
		if ((*row)->public.is_overflow)
			count += (*row)->public.count;
	return count;
}

static bool shows_open(enum sdtrace_table_kind kind)
{
	return kind == SDTRACE_TABLE_OUTSTANDING || kind == SDTRACE_TABLE_LEAKS;
}

const struct sdtrace_totals *sdtrace_table_totals(struct sdtrace_table *table)
{
	if (!table)
		return NULL;

	struct sdtrace_totals *totals = &table->tally.totals;

	totals->time = monotonic_ns();
	totals->row_count = table->tally.rows.all.count;
	totals->lost_share = share_of(totals->lost, table_records(table) - table->records_at_first);
	totals->is_partial = table->has_had_gap || table->all->merge->session->state.incomplete;
	return totals;
}

/* Ages go by the last hit that was read, while later ones that may end them are still unread. */
static uint64_t time_of_ages(const struct sdtrace_table *table)
{
	const struct merge *merge = table->all->merge;

	return merge->heap.count ? merge->event.public.time : merge->clock.now.ns;
}

static void add_what_is_open(struct sdtrace_table *table, struct sdtrace_snapshot *snapshot)
{
	struct tally *tally = &table->tally;

	if (tally->options.kind == SDTRACE_TABLE_LEAKS)
		leaks_add_open(&table->leaks, tally, &snapshot->rows, time_of_ages(table));
	else
		spans_add_open(&table->spans, &snapshot->rows, time_of_ages(table));

	/* A loss that names no process may be of one that has exited since. */
	if (snapshot->totals.is_partial || tally->doubts.all_until)
		vec_each(row, &snapshot->rows.all)
			(*row)->backlog->doubtful = (*row)->public.count;
	snapshot->totals.overflow = overflow_count(&snapshot->rows);
}

struct sdtrace_snapshot *snapshot_take(struct sdtrace_table *table, bool resets)
{
	struct sdtrace_snapshot *snapshot = malloc(sizeof(*snapshot));
	struct tally *tally = &table->tally;
	bool ok = true;

	if (!snapshot)
		return NULL;
	*snapshot =
		(struct sdtrace_snapshot){.rows.kind = tally->rows.kind,
					  .totals = *sdtrace_table_totals(table),
					  .records = table_records(table) - table->records_before,
					  .tables = table->all,
					  .table_serial = table->serial};
	add_counters(&snapshot->totals, &table->before, -1);
	snapshot->totals.start = table->before.time;
	snapshot->totals.lost_share = share_of(snapshot->totals.lost, snapshot->records);
	if (resets && !shows_open(tally->rows.kind)) {
		SWAP(snapshot->rows, tally->rows);
		table->before = tally->totals;
		table->records_before = table_records(table);
	} else {
		ok = rows_merge(&snapshot->rows, &tally->rows);
	}
	if (shows_open(tally->rows.kind))
		add_what_is_open(table, snapshot);
	snapshot->totals.row_count = snapshot->rows.all.count;
	if (ok && !tally->out_of_memory)
		return snapshot;
	sdtrace_snapshot_free(snapshot);
	return NULL;
}

void sdtrace_snapshot_free(struct sdtrace_snapshot *snapshot)
{
	if (snapshot)
		rows_clear(&snapshot->rows);
	free(snapshot);
}

int sdtrace_snapshot_add(struct sdtrace_snapshot *snapshot, const struct sdtrace_snapshot *later)
{
	if (!snapshot || !later || snapshot == later || snapshot->tables != later->tables ||
	    snapshot->table_serial != later->table_serial || shows_open(snapshot->rows.kind))
		return -EINVAL;

	struct sdtrace_totals *totals = &snapshot->totals;
	bool ok = rows_merge(&snapshot->rows, &later->rows);

	add_counters(totals, &later->totals, 1);
	snapshot->records += later->records;
	totals->start = MIN(totals->start, later->totals.start);
	totals->time = MAX(totals->time, later->totals.time);
	totals->row_count = snapshot->rows.all.count;
	totals->lost_share = share_of(totals->lost, snapshot->records);
	totals->is_partial |= later->totals.is_partial;
	totals->disagreement = totals->disagreement ?: later->totals.disagreement;
	totals->overflow = overflow_count(&snapshot->rows);
	return ok ? 0 : -ENOMEM;
}

const struct sdtrace_totals *sdtrace_snapshot_totals(const struct sdtrace_snapshot *snapshot)
{
	return snapshot ? &snapshot->totals : NULL;
}

const struct sdtrace_row *sdtrace_snapshot_row(const struct sdtrace_snapshot *snapshot,
					       size_t index)
{
	return snapshot && index < snapshot->rows.all.count
		       ? &snapshot->rows.all.items[index]->public
		       : NULL;
}
