/* The ways of printing. Each adds whole lines to a buffer, and none writes or waits. */
#pragma once

#include "count.h"
#include "nest.h"

#define STATISTIC_COUNT 6 /* TOTAL, MIN, P50, P90, P99 and MAX */

struct printer {
	struct buffer *out;
	const struct options *options;
	const struct probes *probes;
	uint64_t start_time;
	struct table labels; /* see printer_label() */
	struct label *last_label;
	struct nest nest;
	struct buffer scratch;
	bool started; /* the header is out */

	bool colour; /* text */
	bool unicode;
	size_t name_width; /* of the PROBE column */
	size_t count_width;
	size_t widths[STATISTIC_COUNT]; /* 0 for a column that is left out */
	bool compact; /* lines are cut at the terminal's edge, so FIELDS must begin early */
	bool hides_names;
	const struct lane *unprinted; /* tree: its top span may yet fit on one line */

	bool several_probes; /* folded */
	struct table names;  /* perfetto: by thread */
	uint64_t named_goroutines[256];
};

struct summary {
	const char *backend;
	uint64_t hits;
	uint64_t lost;
	bool lost_exact;
	uint64_t filter_errors;
	uint64_t unmatched; /* --latency */
	uint64_t dropped;   /* those of them that were given up for lack of room */
	uint64_t skipped;   /* --hist */
	struct site_counts sites;
};

/* The rows of the whole run, or of one interval. */
struct sheet {
	struct row **rows; /* the largest first */
	size_t count;
	size_t hidden;	     /* rows that --top, or the terminal's height, leaves out */
	uint64_t dropped;    /* open spans that were given up for lack of room, since the start */
	uint64_t start, end; /* of an interval; otherwise 0 */
};

/* What a format has no use for is NULL. */
struct format {
	const char *name;
	void (*hit)(struct printer *printer, const struct sdtrace_event *event,
		    const struct record *record);
	void (*other_event)(struct printer *printer, const struct sdtrace_event *event);
	void (*idle)(struct printer *printer); /* nothing has come for a while */
	void (*before_rows)(struct printer *printer, const struct sheet *sheet);
	void (*row)(struct printer *printer, const struct row *row);
	void (*after_rows)(struct printer *printer, const struct sheet *sheet);
	void (*summary)(struct printer *printer, const struct summary *summary);
};

extern const struct format text_format;
extern const struct format tree_format;
extern const struct format json_format;
extern const struct format folded_format;
extern const struct format perfetto_format;

/* NULL if there is none of that name. */
const struct format *format_named(const char *name);

/* What every line about one site repeats, escaped once. */
struct label {
	const struct sdtrace_site *site;
	size_t index;
	size_t size;
	size_t width;
	char text[];
};

typedef void label_writer(struct buffer *out, const struct sdtrace_site *site, size_t index);

const struct label *printer_label(struct printer *printer, const struct sdtrace_site *site,
				  size_t index, label_writer *write);

void printer_free(struct printer *printer);
