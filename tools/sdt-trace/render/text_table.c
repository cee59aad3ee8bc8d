#include "sdt-trace/render/text_table.h"

#include "sdt-trace/render/bars.h"
#include "sdt-trace/render/caveats.h"
#include "sdt-trace/render/figures.h"
#include "sdt-trace/render/text_parts.h"
#include "sdt-trace/render/units.h"

/*
 * Without -v, at most this many rows get a chart. --latency has fewer, since there the table is the
 * answer and must stay in view.
 */
#define HIST_CHARTS 10
#define LATENCY_CHARTS 3

/* ---- Columns ---- */

#define IN(mode) (1U << MODE_##mode)
#define DISTRIBUTIONS (IN(HIST) | IN(LATENCY) | IN(CALLS))

/* The columns after COUNT. A view that refreshes leaves out the minor ones. */
static const struct column {
	const char *heading;
	unsigned int modes;
	enum sdtrace_figure figure;
	unsigned int percent; /* a percentile in place of the figure; or 0 */
	bool is_cost;	      /* the probes' share of the figure */
	bool is_minor;
} columns[] = {
	{"TOTAL", DISTRIBUTIONS, .figure = SDTRACE_FIGURE_SUM},
	{"COST", IN(CALLS), .figure = SDTRACE_FIGURE_SUM, .is_cost = true},
	{"SELF", IN(CALLS), .figure = SDTRACE_FIGURE_SELF},
	{"COST", IN(CALLS), .figure = SDTRACE_FIGURE_SELF, .is_cost = true},
	{"MIN", IN(HIST) | IN(LATENCY), .figure = SDTRACE_FIGURE_MIN, .is_minor = true},
	{"P50", DISTRIBUTIONS, .percent = 50},
	{"P90", IN(HIST) | IN(LATENCY), .percent = 90, .is_minor = true},
	{"P99", DISTRIBUTIONS, .percent = 99},
	{"MAX", DISTRIBUTIONS, .figure = SDTRACE_FIGURE_MAX},
	{"SUM", IN(OUTSTANDING), .figure = SDTRACE_FIGURE_SUM},
	{"BYTES", IN(LEAKS), .figure = SDTRACE_FIGURE_SUM},
	{"OLDEST", IN(OUTSTANDING) | IN(LEAKS), .figure = SDTRACE_FIGURE_OLDEST},
	{"UNSURE", IN(OUTSTANDING) | IN(LEAKS), .figure = SDTRACE_FIGURE_DOUBTFUL},
};

_Static_assert(ARRAY_SIZE(columns) <= COLUMNS_MAX, "the printer has a width for each column");

static struct quantity cost_text(struct printer *printer, const struct sdtrace_row *row,
				 enum sdtrace_figure figure)
{
	double cost = figure_cost(printer, row, figure),
	       whole = sdtrace_row_figure(row, figure).value;
	struct quantity result = {"?"};

	if (cost >= 0)
		snprintf(result.text, sizeof(result.text), "%.0f%%",
			 whole > 0 ? 100 * cost / whole : 0);
	return result;
}

static struct quantity cell(struct printer *printer, const struct sdtrace_row *row,
			    const struct column *column)
{
	if (column->is_cost)
		return cost_text(printer, row, column->figure);

	struct sdtrace_amount amount = column->percent
					       ? sdtrace_row_percentile(row, column->percent)
					       : sdtrace_row_figure(row, column->figure);

	if (options_measure_time(printer->options) || column->figure == SDTRACE_FIGURE_OLDEST)
		return duration_text(amount.high ? UINT64_MAX : amount.low);
	return number_text(amount_of(row, amount));
}

static bool is_shown(const struct printer *printer, const struct report *report,
		     const struct column *column)
{
	const struct options *options = printer->options;

	if (!(column->modes & 1U << options->mode) || (printer->compact && column->is_minor))
		return false;
	if (column->figure == SDTRACE_FIGURE_SUM && options->mode == MODE_OUTSTANDING)
		return options->sum_field;
	if (column->figure != SDTRACE_FIGURE_DOUBTFUL)
		return true;
	for (size_t i = 0; i < report->count; i++)
		if (figure_of(report_row(report, i), column->figure))
			return true;
	return false;
}

static bool have_same_name(const struct record *a, const struct record *b)
{
	return !strcmp(a->probe, b->probe) && !strcmp(a->end_probe ?: "", b->end_probe ?: "");
}

static void measure_columns(struct printer *printer, const struct report *report)
{
	struct record first = record_of_row(report_row(report, 0));

	printer->count_width = strlen("COUNT");
	printer->name_width = 0;
	printer->hides_names = printer->compact;
	for (size_t at = 0; at < ARRAY_SIZE(columns); at++)
		printer->widths[at] =
			is_shown(printer, report, &columns[at]) ? strlen(columns[at].heading) : 0;
	for (size_t i = 0; i < report->count; i++) {
		const struct sdtrace_row *row = report_row(report, i);
		struct record record = record_of_row(row);
		const char *name = text_name_of(printer, &record);

		if (!record.field_count || !have_same_name(&record, &first))
			printer->hides_names = false;
		text_widen(&printer->count_width, digits_of(row->count));
		text_widen(&printer->name_width, terminal_width(name, strlen(name)));
		for (size_t at = 0; at < ARRAY_SIZE(columns); at++)
			if (printer->widths[at])
				text_widen(&printer->widths[at],
					   strlen(cell(printer, row, &columns[at]).text));
	}
}

void text_before_rows(struct printer *printer, const struct report *report)
{
	struct buffer *out = printer->out;

	if (printer->started && (report->end || report->count))
		buffer_add_text(out, "\n");
	if (report->end)
		buffer_print(out, "%.3f s to %.3f s%s\n",
			     (double)(report->start - printer->start_time) / NS_PER_SECOND,
			     (double)(report->end - printer->start_time) / NS_PER_SECOND,
			     report->count || options_show_open(printer->options) ? ""
										  : ": nothing");
	printer->started = true;
	printer->has_span_header = false;
	if (!report->count)
		return;
	measure_columns(printer, report);
	text_paint(printer, BOLD);
	text_add_right(out, "COUNT", printer->count_width);
	for (size_t at = 0; at < ARRAY_SIZE(columns); at++)
		if (printer->widths[at])
			text_add_right(out, columns[at].heading, GAP + printer->widths[at]);
	text_add_spaces(out, GAP);
	if (printer->hides_names) {
		struct record first = record_of_row(report_row(report, 0));

		text_add_painted(printer, BOLD, text_name_of(printer, &first));
		buffer_add_text(out, "\n");
	} else {
		text_end_header(printer);
	}
}

/* ---- Keys ---- */

static void add_note_marks(struct printer *printer, const struct record *record)
{
	const struct notes *notes = &printer->probes->notes;
	const struct note *note;

	for (size_t at = 0; (note = notes_next_of(notes, record->index, record->probe, &at));) {
		text_paint(printer, YELLOW);
		buffer_print(printer->out, " [%td]", note - notes->all.items + 1);
		text_paint(printer, PLAIN);
	}
}

static void add_footnotes(struct printer *printer, const struct report *report)
{
	const struct notes *notes = &printer->probes->notes;
	AUTO_FREE bool *is_marked = allocate(notes->all.count + 1, sizeof(*is_marked));
	const struct note *note;

	for (size_t i = 0; i < report->count; i++) {
		struct record record = record_of_row(report_row(report, i));

		for (size_t at = 0; (note = notes_next_of(notes, record.index, record.probe, &at));)
			is_marked[note - notes->all.items] = true;
	}
	for (size_t i = 0; i < notes->all.count; i++) {
		if (!is_marked[i])
			continue;
		buffer_print(printer->out, "[%zu] ", i + 1);
		text_add_escaped(printer->out, notes->all.items[i].text,
				 strlen(notes->all.items[i].text));
		buffer_add_text(printer->out, "\n");
	}
}

static void add_name(struct printer *printer, const struct record *record, bool is_followed,
		     bool in_columns)
{
	const char *name = text_name_of(printer, record);

	text_add_painted(printer, CYAN, name);
	if (is_followed && in_columns)
		text_end_name(printer, terminal_width(name, strlen(name)));
	else if (is_followed)
		text_add_spaces(printer->out, GAP);
}

static void add_key(struct printer *printer, const struct sdtrace_row *row, bool in_columns)
{
	struct record record = record_of_row(row);

	if (!printer->hides_names)
		add_name(printer, &record, record.field_count || row->is_overflow, in_columns);
	text_add_values(printer->out, &record, " ");
	buffer_add_text(printer->out, row->is_overflow ? "(all other values)" : "");
	add_note_marks(printer, &record);
	buffer_add_text(printer->out, "\n");
	text_add_stack(printer, &record, printer->count_width + GAP + GAP);
}

void text_row(struct printer *printer, const struct report *report, const struct sdtrace_row *row)
{
	(void)report;
	text_add_aligned(printer->out, row->count, printer->count_width);
	for (size_t at = 0; at < ARRAY_SIZE(columns); at++)
		if (printer->widths[at])
			text_add_right(printer->out, cell(printer, row, &columns[at]).text,
				       GAP + printer->widths[at]);
	text_add_spaces(printer->out, GAP);
	add_key(printer, row, true);
}

static size_t count_charts(const struct options *options)
{
	if (!(DISTRIBUTIONS & 1U << options->mode))
		return 0;
	if (options->verbose)
		return SIZE_MAX;
	return options->mode == MODE_HIST      ? HIST_CHARTS
	       : options->mode == MODE_LATENCY ? LATENCY_CHARTS
					       : 0;
}

void text_after_rows(struct printer *printer, const struct report *report)
{
	size_t charts = MIN(count_charts(printer->options), report->count);

	caveats_add(printer, report);
	if (!printer->compact)
		add_footnotes(printer, report);
	for (size_t i = 0; i < charts; i++) {
		buffer_add_text(printer->out, "\n");
		if (report->totals->row_count > 1)
			add_key(printer, report_row(report, i), false);
		bars_add(printer, report_row(report, i));
	}
}
