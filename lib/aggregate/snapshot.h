/* Reading a table: its totals, and a copy of its rows. */
#pragma once

#include "aggregate/tables.h"

struct sdtrace_snapshot {
	struct rows rows;
	struct sdtrace_totals totals;
	uint64_t records; /* that were read in its period */
	const struct tables *tables;
	uint64_t table_serial;
};

/* NULL if memory ran out, now or while the table was filled. */
struct sdtrace_snapshot *snapshot_take(struct sdtrace_table *table, bool resets);
