#include "sdt-trace/render/text.h"

#include <inttypes.h>
#include <stdlib.h>

#include "sdt-trace/render/text_parts.h"
#include "sdt-trace/render/units.h"

/*
 * Without -v, at most this many rows get a chart. --latency has fewer, since there the table is the
 * answer and must stay in view.
 */
#define HIST_CHARTS 10
#define LATENCY_CHARTS 3

#define BAR_WIDTH 40
#define EMPTY_BARS_MAX 3 /* a longer run of them is left out */
#define EIGHTHS 8

#define STACK_INDENT 8

/* ---- Hits ---- */

/* Prints the header if it is not out yet, and then the columns before PROBE. */
static void start_line(struct printer *printer, const struct sdtrace_event *event)
{
	if (!printer->started) {
		printer->started = true;
		printer->name_width = sites_name_width(printer->probes);
		text_paint(printer, BOLD);
		buffer_add_text(printer->out, TEXT_ORIGIN_HEADER);
		text_end_header(printer);
	}
	text_add_origin(printer, event->time, event->pid, event->tid, 0);
}

static void write_label(struct buffer *out, const struct sdtrace_site *site, size_t index)
{
	(void)index;
	text_add_escaped(out, site->name, strlen(site->name));
}

static void print_hit(struct printer *printer, const struct sdtrace_event *event,
		      const struct record *record)
{
	const struct label *label = printer_label(printer, event->site, record->index, write_label);
	bool has_ending = event->has_duration || event->tail_call;
	struct buffer *out = printer->out;

	start_line(printer, event);
	text_paint(printer, CYAN);
	buffer_add(out, label->text, label->size);
	text_paint(printer, PLAIN);
	if (record->value_count || has_ending)
		text_end_name(printer, label->width);
	text_add_values(out, record, " ");
	if (has_ending) {
		buffer_add_text(out, record->value_count ? " (" : "(");
		buffer_add_text(out, event->tail_call ? "tail call"
						      : duration_text(event->duration).text);
		buffer_add_text(out, ")");
	}
	buffer_add_text(out, "\n");
	text_add_stack(printer, record, STACK_INDENT);
}

static void print_other_event(struct printer *printer, const struct sdtrace_event *event)
{
	struct value value;
	const char *name = text_remark(event, &value);

	if (!name || printer->options->mode != MODE_HITS)
		return;
	start_line(printer, event);
	text_add_painted(printer, YELLOW, name);
	text_end_name(printer, strlen(name));
	text_add_value(printer->out, &value);
	buffer_add_text(printer->out, "\n");
}

/* ---- Rows ---- */

static const struct {
	const char *heading;
	unsigned int percent;
	bool is_minor;
} columns[STATISTIC_COUNT] = {
	{"TOTAL", 0, false}, {"MIN", 0, true},	 {"P50", 50, false},
	{"P90", 90, true},   {"P99", 99, false}, {"MAX", 100, false},
};

static struct quantity quantity_of(const struct histogram *histogram, amount value)
{
	if (histogram->is_time)
		return duration_text(value < (amount)UINT64_MAX ? (uint64_t)value : UINT64_MAX);
	return number_text(value);
}

static struct quantity statistic(const struct histogram *histogram, size_t column)
{
	if (columns[column].percent)
		return quantity_of(histogram,
				   histogram_percentile(histogram, columns[column].percent));
	return quantity_of(histogram, column ? histogram_min(histogram) : histogram_sum(histogram));
}

static void widen(size_t *width, size_t needed)
{
	if (needed > *width)
		*width = needed;
}

/* The probe of a row, or both ends of its spans. It lasts until the next call. */
static const char *name_of(struct printer *printer, const struct row *row)
{
	const struct record *record = row->record;
	struct buffer *name = &printer->scratch;

	if (!record->end_probe)
		return record->probe;
	name->count = 0;
	buffer_add_text(name, record->probe);
	buffer_add_text(name, printer->unicode ? " → " : " -> ");
	buffer_add(name, record->end_probe, strlen(record->end_probe) + 1);
	return name->items;
}

static bool have_same_name(const struct record *a, const struct record *b)
{
	return !strcmp(a->probe, b->probe) && !strcmp(a->end_probe ?: "", b->end_probe ?: "");
}

static void measure_columns(struct printer *printer, const struct table *table)
{
	const struct row *first = table->rows[0];

	printer->count_width = strlen("COUNT");
	printer->name_width = 0;
	printer->hides_names = printer->compact;
	for (size_t column = 0; column < STATISTIC_COUNT; column++) {
		bool is_shown = first->histogram && !(printer->compact && columns[column].is_minor);

		printer->widths[column] = is_shown ? strlen(columns[column].heading) : 0;
	}
	for (size_t i = 0; i < table->count; i++) {
		const struct row *row = table->rows[i];
		const char *name = name_of(printer, row);

		if (!row->record->value_count || !have_same_name(row->record, first->record))
			printer->hides_names = false;
		widen(&printer->count_width, digits_of(row->count));
		widen(&printer->name_width, terminal_width(name, strlen(name)));
		for (size_t column = 0; row->histogram && column < STATISTIC_COUNT; column++)
			if (printer->widths[column])
				widen(&printer->widths[column],
				      strlen(statistic(row->histogram, column).text));
	}
}

static void before_rows(struct printer *printer, const struct table *table)
{
	struct buffer *out = printer->out;

	if (table->end)
		buffer_print(out, "%s%.3f s to %.3f s%s\n", printer->started ? "\n" : "",
			     (double)(table->start - printer->start_time) / NS_PER_SECOND,
			     (double)(table->end - printer->start_time) / NS_PER_SECOND,
			     table->count ? "" : ": nothing");
	printer->started = true;
	if (!table->count)
		return;
	measure_columns(printer, table);
	text_paint(printer, BOLD);
	text_add_right(out, "COUNT", printer->count_width);
	for (size_t column = 0; column < STATISTIC_COUNT; column++)
		if (printer->widths[column])
			text_add_right(out, columns[column].heading, GAP + printer->widths[column]);
	text_add_spaces(out, GAP);
	if (printer->hides_names) {
		text_add_painted(printer, BOLD, name_of(printer, table->rows[0]));
		buffer_add_text(out, "\n");
	} else {
		text_end_header(printer);
	}
}

static void add_name(struct printer *printer, const struct row *row, bool in_columns)
{
	const char *name = name_of(printer, row);

	text_add_painted(printer, CYAN, name);
	if (!row->record->value_count && !row->overflow)
		return;
	if (in_columns)
		text_end_name(printer, terminal_width(name, strlen(name)));
	else
		text_add_spaces(printer->out, GAP);
}

static void add_note_marks(struct printer *printer, const struct row *row)
{
	const struct notes *notes = &printer->probes->notes;
	const struct note *note;

	for (size_t at = 0;
	     (note = notes_next_of(notes, row->record->index, row->record->probe, &at));) {
		text_paint(printer, YELLOW);
		buffer_print(printer->out, " [%td]", note - notes->all.items + 1);
		text_paint(printer, PLAIN);
	}
}

static void add_footnotes(struct printer *printer, const struct table *table)
{
	const struct notes *notes = &printer->probes->notes;
	bool *is_marked = allocate(notes->all.count + 1, sizeof(*is_marked));
	const struct note *note;

	for (size_t i = 0; i < table->count; i++)
		for (size_t at = 0; (note = notes_next_of(notes, table->rows[i]->record->index,
							  table->rows[i]->record->probe, &at));)
			is_marked[note - notes->all.items] = true;
	for (size_t i = 0; i < notes->all.count; i++) {
		if (!is_marked[i])
			continue;
		buffer_print(printer->out, "[%zu] ", i + 1);
		text_add_escaped(printer->out, notes->all.items[i].text,
				 strlen(notes->all.items[i].text));
		buffer_add_text(printer->out, "\n");
	}
	free(is_marked);
}

static void add_key(struct printer *printer, const struct row *row, bool in_columns)
{
	const struct record *record = row->record;

	if (!printer->hides_names)
		add_name(printer, row, in_columns);
	text_add_values(printer->out, record, " ");
	buffer_add_text(printer->out, row->overflow ? "(all other values)" : "");
	add_note_marks(printer, row);
	buffer_add_text(printer->out, "\n");
	text_add_stack(printer, record, printer->count_width + GAP + GAP);
}

static void print_row(struct printer *printer, const struct row *row)
{
	text_add_aligned(printer->out, row->count, printer->count_width);
	for (size_t column = 0; row->histogram && column < STATISTIC_COUNT; column++)
		if (printer->widths[column])
			text_add_right(printer->out, statistic(row->histogram, column).text,
				       GAP + printer->widths[column]);
	text_add_spaces(printer->out, GAP);
	add_key(printer, row, true);
}

/* ---- Bars ---- */

struct chart {
	const struct histogram *histogram;
	uint64_t tallest;
	size_t edge_width;
};

static struct quantity edge_text(const struct histogram *histogram, amount edge)
{
	return histogram->is_time ? round_duration_text((uint64_t)edge) : power_text(edge);
}

static void add_bar(struct printer *printer, const struct chart *chart, const struct bucket *bucket)
{
	static const char *const blocks[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
	size_t steps = printer->unicode ? EIGHTHS : 1;
	/* Rounded up, so that a single outlier shows. */
	size_t length =
		(size_t)(((__int128)bucket->count * BAR_WIDTH * steps + chart->tallest - 1) /
			 chart->tallest);
	struct buffer *out = printer->out;

	text_add_right(out, edge_text(chart->histogram, bucket->low).text, GAP + chart->edge_width);
	buffer_add_text(out, " .. ");
	text_add_right(out, edge_text(chart->histogram, bucket->high).text, chart->edge_width);
	text_add_aligned(out, bucket->count, GAP + digits_of(chart->tallest));
	if (length) {
		text_add_spaces(out, GAP);
		text_paint(printer, GREEN);
		for (size_t i = 0; i < length / steps; i++)
			buffer_add_text(out, printer->unicode ? blocks[EIGHTHS] : "#");
		buffer_add_text(out, blocks[length % steps]);
		text_paint(printer, PLAIN);
	}
	buffer_add_text(out, "\n");
}

static void add_empty_bars(struct printer *printer, const struct chart *chart, amount from,
			   amount to)
{
	struct bucket empty[EMPTY_BARS_MAX] = {0};
	size_t count = 0;

	while (from < to && count < EMPTY_BARS_MAX) {
		empty[count] = histogram_bucket_of(chart->histogram, from);
		from = empty[count++].high;
	}
	if (from < to)
		add_bar(printer, chart, &(struct bucket){empty[0].low, to, 0});
	else
		for (size_t i = 0; i < count; i++)
			add_bar(printer, chart, &empty[i]);
}

static void add_bars(struct printer *printer, const struct histogram *histogram)
{
	struct chart chart = {.histogram = histogram, .tallest = 1};
	struct bucket bucket;
	amount reached = histogram_min(histogram);

	for (size_t at = 0; histogram_next_bucket(histogram, &at, &bucket);) {
		if (bucket.count > chart.tallest)
			chart.tallest = bucket.count;
		widen(&chart.edge_width, strlen(edge_text(histogram, bucket.low).text));
		widen(&chart.edge_width, strlen(edge_text(histogram, bucket.high).text));
	}
	widen(&chart.edge_width, strlen(histogram->is_time ? "500 us" : "512K"));
	for (size_t at = 0; histogram_next_bucket(histogram, &at, &bucket);) {
		add_empty_bars(printer, &chart, reached, bucket.low);
		add_bar(printer, &chart, &bucket);
		reached = bucket.high;
	}
}

static void after_rows(struct printer *printer, const struct table *table)
{
	size_t charts = printer->options->mode == MODE_HIST ? HIST_CHARTS : LATENCY_CHARTS;

	if (printer->options->verbose)
		charts = table->count;
	if (table->hidden)
		buffer_print(printer->out, "(%zu more row%s)\n", table->hidden,
			     plural(table->hidden));
	if (table->dropped)
		buffer_print(printer->out,
			     "(%" PRIu64 " span%s dropped so far: too many were open at once)\n",
			     table->dropped, plural(table->dropped));
	if (!printer->compact)
		add_footnotes(printer, table);
	for (size_t i = 0; i < table->count && i < charts && table->rows[i]->histogram; i++) {
		buffer_add_text(printer->out, "\n");
		if (table->count + table->hidden > 1)
			add_key(printer, table->rows[i], false);
		add_bars(printer, table->rows[i]->histogram);
	}
}

const struct format text_format = {
	.hit = print_hit,
	.other_event = print_other_event,
	.before_rows = before_rows,
	.row = print_row,
	.after_rows = after_rows,
};
