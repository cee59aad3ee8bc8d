/* Aligned columns for people. */
#include "text.h"
#include "units.h"

#define STACK_INDENT 8

/* The columns before PROBE. */
static void start_line(struct printer *printer, const struct sdtrace_event *event)
{
	if (!printer->started) {
		printer->started = true;
		printer->name_width = probes_name_width(printer->probes);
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

const struct format text_format = {
	.name = "text",
	.hit = print_hit,
	.other_event = print_other_event,
	.before_rows = text_before_rows,
	.row = text_row,
	.after_rows = text_after_rows,
};
