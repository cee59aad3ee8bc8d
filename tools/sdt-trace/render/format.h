/*
 * What a format implements. It adds whole lines to the printer's buffer, and never writes or waits.
 */
#pragma once

#include "sdt-trace/render/printer.h"
#include "sdt-trace/tracing/totals.h"

/* The rows of the whole run, or of one interval. */
struct report {
	const struct sdtrace_snapshot *snapshot; /* in order */
	const struct sdtrace_totals *totals;
	size_t count;	     /* of the rows to print, which --top or the terminal's height limits */
	uint64_t start, end; /* of an interval; otherwise 0 */
};

static inline const struct sdtrace_row *report_row(const struct report *report, size_t index)
{
	return sdtrace_snapshot_row(report->snapshot, index);
}

/* What a format has no use for is NULL. */
struct format {
	void (*hit)(struct printer *printer, const struct sdtrace_event *event);
	void (*span)(struct printer *printer, const struct sdtrace_event *event);
	void (*other_event)(struct printer *printer, const struct sdtrace_event *event);
	void (*idle)(struct printer *printer); /* nothing has come for a while */
	void (*before_rows)(struct printer *printer, const struct report *report);
	void (*row)(struct printer *printer, const struct report *report,
		    const struct sdtrace_row *row);
	void (*after_rows)(struct printer *printer, const struct report *report);
	void (*summary)(struct printer *printer, const struct summary *summary);
};
