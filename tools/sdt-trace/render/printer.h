/* The state that the formats keep between lines. */
#pragma once

#include "base/map.h"
#include "sdt-trace/render/record.h"
#include "sdt-trace/tracing/probe_cost.h"

#define COLUMNS_MAX 16

/* A tree's line that opens a span. */
struct opening {
	const struct sdtrace_hit *start; /* NULL for none */
	uint64_t id, time, goroutine;
	pid_t pid, tid;
	uint32_t depth;
	bool is_resumed;
};

struct printer {
	struct buffer *out;
	const struct options *options;
	const struct probes *probes;
	struct probe_costs *costs;
	uint64_t start_time;
	struct bytes_map labels; /* see printer_label() */
	struct label *last_label;
	struct buffer scratch;
	bool started; /* the header is out */

	/* For text and trees. */
	bool colour;
	bool unicode;
	bool compact; /* lines are cut at the terminal's edge, so FIELDS must begin early */
	bool hides_names;
	bool has_span_header; /* and no table has come since */
	size_t name_width;    /* of the PROBE column */
	size_t count_width;
	size_t widths[COLUMNS_MAX]; /* 0 for a column that is left out */
	uint64_t untold_loss;	    /* among slow spans */
	struct opening unprinted;   /* tree: its span may yet fit on one line */

	bool several_probes;		/* for folded stacks */
	struct map names;		/* for timelines: the name of each thread, by tid */
	uint64_t named_goroutines[256]; /* for timelines: those that were named last */
};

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
