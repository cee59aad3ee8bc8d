#include "sdt-trace/render/text.h"

#include <inttypes.h>

#include "sdt-trace/render/text_parts.h"
#include "sdt-trace/render/text_table.h"
#include "sdt-trace/render/units.h"

#define STACK_INDENT 8

/* Prints the header if it is not out yet, and then the columns before PROBE. */
static void start_line(struct printer *printer, const struct sdtrace_event *event)
{
	if (!printer->started) {
		printer->started = true;
		printer->name_width = sites_name_width(printer->probes);
		text_add_sampling(printer);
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

static void print_hit(struct printer *printer, const struct sdtrace_event *event)
{
	struct record record = record_of_event(event);
	const struct label *label = printer_label(printer, event->site, record.index, write_label);
	bool has_ending = event->has_duration || event->tail_call;
	struct buffer *out = printer->out;

	start_line(printer, event);
	text_paint(printer, CYAN);
	buffer_add(out, label->text, label->size);
	text_paint(printer, PLAIN);
	if (record.field_count || has_ending)
		text_end_name(printer, label->width);
	text_add_values(out, &record, " ");
	if (has_ending) {
		buffer_add_text(out, record.field_count ? " (" : "(");
		buffer_add_text(out, event->tail_call ? "tail call"
						      : duration_text(event->duration).text);
		buffer_add_text(out, ")");
	}
	buffer_add_text(out, "\n");
	text_add_stack(printer, &record, STACK_INDENT);
}

/* One line for all the losses between two spans. */
static void tell_loss(struct printer *printer)
{
	if (printer->untold_loss)
		buffer_print(printer->out,
			     "(%" PRIu64 " hit%s lost here, so slow spans may be missing)\n",
			     printer->untold_loss, plural(printer->untold_loss));
	printer->untold_loss = 0;
}

static void print_summary(struct printer *printer, const struct summary *summary)
{
	(void)summary;
	tell_loss(printer);
}

static void start_spans(struct printer *printer, const char *name)
{
	buffer_add_text(printer->out, printer->started ? "\n" : "");
	printer->started = printer->has_span_header = true;
	printer->name_width =
		MAX(sites_name_width(printer->probes), terminal_width(name, strlen(name)));
	text_add_sampling(printer);
	text_paint(printer, BOLD);
	buffer_add_text(printer->out, TEXT_ORIGIN_HEADER "DURATION  ");
	text_end_header(printer);
}

static void print_span(struct printer *printer, const struct sdtrace_event *event)
{
	const struct sdtrace_span *span = event->span;
	struct record start = record_of_span(span), end = record_of_hit(span->end);
	const char *name = text_name_of(printer, &start), *arrow = text_arrow(printer);
	bool has_ended = span->step == SDTRACE_SPAN_ENDED, has_moved = span->end_tid != event->tid;
	struct buffer *out = printer->out;

	tell_loss(printer);
	if (!printer->has_span_header)
		start_spans(printer, name);
	text_add_origin(printer, span->start_time, event->pid, event->tid, event->goroutine);
	text_add_right(out, duration_text(span->duration).text, DURATION_WIDTH);
	text_add_spaces(out, GAP);
	text_add_painted(printer, CYAN, name);
	if (start.field_count || end.field_count || !has_ended || has_moved)
		text_end_name(printer, terminal_width(name, strlen(name)));
	text_add_values(out, &start, " ");
	if (has_ended)
		text_add_result(out, span, start.field_count ? arrow : arrow + 1, " ");
	if ((!has_ended || has_moved) && out->items[out->count - 1] != ' ')
		buffer_add_text(out, " ");
	if (!has_ended)
		text_add_painted(printer, YELLOW, span->end ? "(tail call)" : "(no end seen)");
	else if (has_moved)
		buffer_print(out, "(ended in thread %d)", span->end_tid);
	buffer_add_text(out, "\n");
	text_add_stack(printer, &end, STACK_INDENT);
}

static void print_other_event(struct printer *printer, const struct sdtrace_event *event)
{
	struct sdtrace_field value;
	const char *name = text_remark(event, &value);

	if (printer->options->prints_spans)
		printer->untold_loss += event->lost;
	if (!name || printer->options->mode != MODE_HITS)
		return;
	start_line(printer, event);
	text_add_painted(printer, YELLOW, name);
	text_end_name(printer, strlen(name));
	text_add_value(printer->out, &value);
	buffer_add_text(printer->out, "\n");
}

const struct format text_format = {
	.hit = print_hit,
	.span = print_span,
	.other_event = print_other_event,
	.before_rows = text_before_rows,
	.row = text_row,
	.after_rows = text_after_rows,
	.summary = print_summary,
};
