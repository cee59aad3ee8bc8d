/* Printing the rows of the table: at the end, at intervals, or as a view that refreshes. */
#pragma once

#include "sdt-trace/render/format.h"

struct reports {
	struct sdtrace_table *table;	/* NULL if it has no rows */
	struct sdtrace_snapshot *whole; /* the intervals that a view has shown; or NULL */
	size_t most_rows;
	uint64_t overflow; /* the most that a report has had */
	bool has_failed;   /* and that has been reported */
	const struct format *format;
	struct printer *printer;
	/* Called between rows, so that a million of them need not fit in the buffer. */
	void (*drain)(void *context);
	void *context;
	int view_fd;	      /* the terminal that shows the view, or -1 */
	bool shares_terminal; /* the output may land on the status line */
	uint64_t interval_start;
	uint64_t next_report; /* this and the next are UINT64_MAX for never */
	uint64_t next_status;
};

/* Set the format, the printer, the drain and its context first. `fd` is where the output goes. */
void reports_init(struct reports *reports, int fd);

/* Prints what is due, and returns the time at which more will be. */
uint64_t reports_update(struct reports *reports);

/* Prints the last report, and frees what the others have left. */
void reports_finish(struct reports *reports);
