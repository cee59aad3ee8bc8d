/* Which options of a table make sense, together and with its probes. */
#pragma once

#include "aggregate/tables.h"

static inline bool table_kind_has_spans(enum sdtrace_table_kind kind)
{
	return kind == SDTRACE_TABLE_LATENCY || kind == SDTRACE_TABLE_CALLS ||
	       kind == SDTRACE_TABLE_OUTSTANDING || kind == SDTRACE_TABLE_TIMELINE;
}

int table_options_check(const struct sdtrace_table_options *options, struct error *err);

/* Fails if a table names a field that its probes' lists show none of them to have. */
int table_options_check_fields(const struct tables *tables, struct error *err);

/* Fails if the probe lists fields, and the one that pairs the table's spans is not among them. */
int table_options_check_match(const struct sdtrace_table *table, const struct sdtrace_probe *probe,
			      struct error *err);
