/* A tracer's tables, and the way of each event through them. */
#pragma once

#include "aggregate/leaks.h"
#include "aggregate/spans.h"

struct sdtrace_table {
	struct tally tally;
	struct spans spans;
	struct leaks leaks;
	struct sdtrace *tracer;
	struct tables *all;
	VEC(struct feed *) feeds;
	VEC(struct sdtrace_probe *) own_probes;
	uint64_t serial;
	bool has_witnesses;
	bool has_had_gap;
	uint64_t finished_at; /* or 0 while it takes hits */

	/* From the first of these times to the last, some of its probes were switched on or off. */
	uint64_t gap_from, gap_until;

	struct sdtrace_totals before; /* the totals at the last reset */
	uint64_t records_at_first, records_before, records_at_finish;
};

/* All zeroes but the merge is ready for use. */
struct tables {
	struct merge *merge;
	VEC(struct sdtrace_table *) list;
	struct outbox outbox;
	const struct sdtrace_event *waiting; /* the merge's own, which the host is to get too */
	uint64_t made;
	uint64_t hits; /* of all probes */

	/* Kernel uprobes come and go one by one, so only between these are all of them in place. */
	uint64_t armed_at, stopped_at;
	bool out_of_memory;
};

/* The options must be valid, and their strings live as long as the tracer. NULL without memory. */
struct sdtrace_table *tables_add(struct tables *tables,
				 const struct sdtrace_table_options *options);

/* Makes the probe one of the table's. NULL if memory ran out. */
struct feed *table_add_feed(struct sdtrace_table *table, struct sdtrace_probe *probe,
			    enum feed_role role);

/* Takes an event that the merge has just made. Returns whether a table has used it up. */
bool tables_take(struct tables *tables, const struct sdtrace_event *event);

/* The next event for the host, or NULL once it has had all that the last one has caused. */
static inline const struct sdtrace_event *tables_next(struct tables *tables)
{
	bool is_first = tables->waiting && tables->waiting->type == SDTRACE_EVENT_HIT;
	const struct sdtrace_event *event =
		!is_first && tables->outbox.letters.count ? outbox_next(&tables->outbox) : NULL;

	return event ?: take_pointer(tables->waiting);
}

/* That probe, or all if it is NULL, has been switched on or off. No span is paired across that. */
void tables_add_gap(struct tables *tables, const struct sdtrace_probe *probe);

/* No more hits will come. Returns whether a table was still waiting for any. */
bool tables_finish(struct tables *tables);

/* How many records the reader has taken for this table so far, events or not. */
uint64_t table_records(const struct sdtrace_table *table);

/* The probes of the table must not fire again, or be marked as `is_muted`. */
void tables_remove(struct tables *tables, struct sdtrace_table *table);

void tables_free(struct tables *tables);
