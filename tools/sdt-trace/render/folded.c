#include "sdt-trace/render/folded.h"

#include <inttypes.h>

#include "sdt-trace/render/figures.h"
#include "sdt-trace/render/text_parts.h"
#include "sdt-trace/render/units.h"

/* A semicolon would split the name into two frames. */
static void end_frame(struct buffer *out, size_t start)
{
	for (size_t at = start; at < out->count; at++)
		if (out->items[at] == ';')
			out->items[at] = ',';
	buffer_add_text(out, ";");
}

static void add_name(struct buffer *out, const char *name, size_t size)
{
	size_t start = out->count;

	text_add_escaped(out, name, size);
	end_frame(out, start);
}

/* What stands for a function that has no symbol: "[libc.so.6]". */
static void add_placeholder(struct buffer *out, const struct sdtrace_frame *frame)
{
	const char *name = frame->file ? basename(frame->file) : "unknown";

	buffer_print(out, *name == '[' ? "%s" : "[%s]", name);
}

static void add_frame(struct printer *printer, const struct sdtrace_frame *frame)
{
	struct buffer *name = &printer->scratch;
	size_t count = 0;

	while (sdtrace_frame_symbol(frame, count))
		count++;
	while (count--) {
		const struct sdtrace_symbol *symbol = sdtrace_frame_symbol(frame, count);

		name->count = 0;
		if (symbol->name)
			buffer_add_text(name, symbol->name);
		else
			add_placeholder(name, frame);
		add_name(printer->out, name->items, name->count);
	}
}

static void before_rows(struct printer *printer, const struct report *report)
{
	printer->several_probes |= printer->options->mode == MODE_LEAKS;
	for (size_t i = 1; i < report->count && !printer->several_probes; i++)
		printer->several_probes = strcmp(report_row(report, i)->key->name,
						 report_row(report, 0)->key->name) != 0;
	/* A profile's stacks already end in the function, and a graph adds up what lies above it.
	 */
	if (printer->options->mode == MODE_CALLS && report->count &&
	    report_row(report, 0)->key->site->kind == SDTRACE_KIND_ENTRY)
		printer->several_probes = false;
}

static long double weight_of(const struct options *options, const struct sdtrace_row *row)
{
	bool has_sum = options->mode != MODE_COUNT &&
		       (options->mode != MODE_OUTSTANDING || options->sum_field);
	enum sdtrace_figure figure = options->mode == MODE_CALLS ? SDTRACE_FIGURE_SELF
				     : has_sum			 ? SDTRACE_FIGURE_SUM
								 : SDTRACE_FIGURE_COUNT;
	long double weight = amount_of(row, sdtrace_row_figure(row, figure));

	return weight > 0 ? weight : 0;
}

static void add_sampling(struct printer *printer)
{
	if (printer->options->sample)
		buffer_print(printer->out, "[1 in %" PRIu64 "];", printer->options->sample);
}

static void print_row(struct printer *printer, const struct report *report,
		      const struct sdtrace_row *row)
{
	struct record record = record_of_row(row);
	struct buffer *out = printer->out;

	(void)report;
	add_sampling(printer);
	buffer_add_text(out, figure_of(row, SDTRACE_FIGURE_DOUBTFUL) ? "[unsure];" : "");
	buffer_add_text(out, record.stack_cut ? "[cut];" : "");
	for (size_t i = record.frame_count; i--;) {
		const struct sdtrace_frame *frame = record_frame(&record, i);
		const struct sdtrace_site *site = row->key->site;

		/* A function whose symbol has no size covers no address, but its entry has its
		 * name. */
		if (!i && site->kind == SDTRACE_KIND_ENTRY && !sdtrace_frame_symbol(frame, 0)->name)
			add_name(out, function_of(site), strlen(function_of(site)));
		else
			add_frame(printer, frame);
	}
	if (printer->several_probes || !record.frame_count)
		add_name(out, record.probe, strlen(record.probe));
	if (record.field_count) {
		size_t start = out->count;

		text_add_values(out, &record, " ");
		end_frame(out, start);
	}
	buffer_add_text(out, row->is_overflow ? "[all other values];" : "");
	out->count--;
	buffer_print(out, " %.0Lf\n", weight_of(printer->options, row));
}

/* What was lost gets a bar of its own, as wide as its share. */
static void after_rows(struct printer *printer, const struct report *report)
{
	const struct sdtrace_totals *totals = report->totals;
	long double weight = 0;

	if (!totals->lost)
		return;
	for (size_t i = 0; i < totals->row_count; i++)
		weight += weight_of(printer->options, report_row(report, i));
	if (totals->lost_share < 1)
		weight *= totals->lost_share / (1 - totals->lost_share);
	add_sampling(printer);
	buffer_print(printer->out, "[lost: %s of the hits] %.0Lf\n",
		     share_text(totals->lost_share).text, MAX(weight, 1));
}

const struct format folded_format = {
	.before_rows = before_rows,
	.row = print_row,
	.after_rows = after_rows,
};
