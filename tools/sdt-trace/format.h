/* The ways of printing. Each adds whole lines to a buffer, and none writes or waits. */
#pragma once

#include "count.h"
#include "probes.h"

struct printer {
	struct buffer *out;
	const struct probes *probes;
	uint64_t start_time;
	bool counting;
	struct table labels; /* see printer_label() */
	struct label *last_label;
	size_t name_width; /* text: of the PROBE column; 0 until the header is out */
	size_t count_width;
};

struct summary {
	const char *backend;
	uint64_t hits;
	uint64_t lost;
	bool lost_exact;
	uint64_t filter_errors;
	struct site_counts sites;
};

struct format {
	const char *name;
	void (*hit)(struct printer *printer, const struct sdtrace_event *event,
		    const struct record *record);
	void (*other_event)(struct printer *printer, const struct sdtrace_event *event);
	void (*row)(struct printer *printer, const struct row *row); /* the largest comes first */
	void (*summary)(struct printer *printer, const struct summary *summary); /* or NULL */
};

extern const struct format text_format;
extern const struct format json_format;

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
