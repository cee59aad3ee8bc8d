/*
 * What a format implements. It adds whole lines to the printer's buffer, and never writes or waits.
 */
#pragma once

#include "sdt-trace/render/printer.h"
#include "sdt-trace/tables/count.h"
#include "sdt-trace/tables/pairing.h"
#include "sdt-trace/tracing/sites.h"

struct summary {
	const char *backend;
	uint64_t hits;
	uint64_t lost;
	bool lost_exact;
	uint64_t filter_errors;
	uint64_t unmatched; /* --latency */
	uint64_t dropped;   /* unmatched starts that were given up for lack of room */
	uint64_t skipped;   /* --hist */
	struct site_counts sites;
};

/* The rows of the whole run, or of one interval. */
struct table {
	struct row **rows; /* the largest first */
	size_t count;
	size_t hidden;	     /* rows that --top, or the terminal's height, leaves out */
	uint64_t dropped;    /* open spans that were given up for lack of room, since the start */
	uint64_t start, end; /* of an interval; otherwise 0 */
};

/*
 * How a format draws nested spans. A span is the top of its lane, both when it opens and when it
 * closes. A marker's span that does not nest, since it outlasts the one around it, is *detached*
 * from the lane and closes by itself.
 */
struct picture {
	void (*open)(struct printer *printer, const struct lane *lane);
	void (*close)(struct printer *printer, const struct lane *lane, const struct ending *end);
	void (*before_detach)(struct printer *printer); /* may be NULL */
	/* `lane` is its thread's, and may be NULL if `event` is. */
	void (*close_detached)(struct printer *printer, const struct lane *lane,
			       const struct open_span *open, const struct sdtrace_event *event,
			       const struct record *record);
	/* A hit that opens and closes nothing. */
	void (*point)(struct printer *printer, const struct lane *lane,
		      const struct sdtrace_event *event, const struct record *record);
};

/* What a format has no use for is NULL. */
struct format {
	void (*hit)(struct printer *printer, const struct sdtrace_event *event,
		    const struct record *record);
	const struct picture *picture; /* it is given each hit after `hit` */
	void (*other_event)(struct printer *printer, const struct sdtrace_event *event);
	void (*idle)(struct printer *printer); /* nothing has come for a while */
	void (*before_rows)(struct printer *printer, const struct table *table);
	void (*row)(struct printer *printer, const struct row *row);
	void (*after_rows)(struct printer *printer, const struct table *table);
	void (*summary)(struct printer *printer, const struct summary *summary);
};
