/* Aligned columns for people. Whatever comes from a target is escaped. */
#include "format.h"
#include "units.h"

#define SECONDS_WIDTH 4
#define ID_WIDTH 7	  /* pids go up to 4194304 */
#define NAME_WIDTH_MIN 6  /* "(exit)" */
#define NAME_WIDTH_MAX 48 /* a longer name pushes its own line out, not all of them */
#define GAP 2

static void add_spaces(struct buffer *out, size_t count)
{
	char *to = buffer_reserve(out, count);

	memset(to, ' ', count);
	buffer_commit(out, to + count);
}

static void add_padding(struct buffer *out, size_t used, size_t width)
{
	add_spaces(out, used < width ? width - used : 0);
}

static size_t digits_of(uint64_t value)
{
	size_t digits = 1;

	while (value /= 10)
		digits++;
	return digits;
}

static void add_aligned(struct buffer *out, uint64_t value, size_t width)
{
	add_padding(out, digits_of(value), width);
	buffer_add_unsigned(out, value);
}

static void add_escaped(struct buffer *out, const char *text)
{
	size_t size = strlen(text);

	buffer_commit(out, terminal_put(buffer_reserve(out, TERMINAL_TEXT_MAX(size)), text, size));
}

static char *put_value(char *to, const struct value *value)
{
	switch (value->type) {
	case SDTRACE_TYPE_SIGNED:
		return put_signed(to, value->i64);
	case SDTRACE_TYPE_UNSIGNED:
		return put_unsigned(to, value->u64);
	case SDTRACE_TYPE_FLOAT:
		return put_float(to, value->f64, value->size);
	case SDTRACE_TYPE_STRING:
		return terminal_put_quoted(to, value->data, value->size);
	case SDTRACE_TYPE_BYTES:
		return put_hex_bytes(to, value->data, value->size);
	default:
		return put_hex(to, value->u64);
	}
}

static void add_value(struct buffer *out, const struct value *value)
{
	add_escaped(out, value->name);
	if (value->error) {
		buffer_add_text(out, "=<");
		add_escaped(out, value->error);
		buffer_add_text(out, ">");
		return;
	}

	char *to = buffer_reserve(out, TERMINAL_TEXT_MAX(value->size) + 2 * PUT_NUMBER_MAX);

	to = put_value(put_literal(to, "="), value);
	buffer_commit(out, value->truncated ? put_literal(to, "...") : to);
}

/* Moves from the end of a name to the FIELDS column, which widens for a file that came later. */
static void end_name(struct printer *printer, size_t width)
{
	if (width > printer->name_width && width <= NAME_WIDTH_MAX)
		printer->name_width = width;
	add_padding(printer->out, width, printer->name_width);
	add_spaces(printer->out, GAP);
}

static void add_values(struct printer *printer, size_t name_width, const struct record *record)
{
	for (size_t i = 0; i < record->value_count; i++) {
		if (i)
			buffer_add_text(printer->out, " ");
		else
			end_name(printer, name_width);
		add_value(printer->out, &record->values[i]);
	}
}

static void end_header(struct printer *printer)
{
	size_t widest = probes_name_width(printer->probes);

	printer->name_width = widest < NAME_WIDTH_MIN ? NAME_WIDTH_MIN : widest;
	if (printer->name_width > NAME_WIDTH_MAX)
		printer->name_width = NAME_WIDTH_MAX;
	buffer_add_text(printer->out, "PROBE");
	end_name(printer, strlen("PROBE"));
	buffer_add_text(printer->out, "FIELDS\n");
}

/* The columns before PROBE. */
static void start_line(struct printer *printer, const struct sdtrace_event *event)
{
	uint64_t time = event->time > printer->start_time ? event->time - printer->start_time : 0;
	struct buffer *out = printer->out;

	if (!printer->name_width) {
		buffer_add_text(out, "       TIME      PID      TID  ");
		end_header(printer);
	}
	add_aligned(out, time / NS_PER_SECOND, SECONDS_WIDTH);
	buffer_add_text(out, ".");
	buffer_commit(out, put_padded(buffer_reserve(out, 6), time % NS_PER_SECOND / 1000, 6));
	add_aligned(out, (uint64_t)event->pid, GAP + ID_WIDTH);
	add_aligned(out, (uint64_t)(event->tid ? event->tid : event->pid), GAP + ID_WIDTH);
	add_spaces(out, GAP);
}

static void write_label(struct buffer *out, const struct sdtrace_site *site, size_t index)
{
	(void)index;
	add_escaped(out, site->name);
}

static void add_ending(struct printer *printer, const struct sdtrace_event *event,
		       size_t name_width, const struct record *record)
{
	struct buffer *out = printer->out;

	if (record->value_count)
		buffer_add_text(out, " ");
	else
		end_name(printer, name_width);
	buffer_add_text(out, "(");
	buffer_add_text(out, event->tail_call ? "tail call" : duration_text(event->duration).text);
	buffer_add_text(out, ")");
}

static void print_hit(struct printer *printer, const struct sdtrace_event *event,
		      const struct record *record)
{
	const struct label *label = printer_label(printer, event->site, record->index, write_label);

	start_line(printer, event);
	buffer_add(printer->out, label->text, label->size);
	add_values(printer, label->width, record);
	if (event->has_duration || event->tail_call)
		add_ending(printer, event, label->width, record);
	buffer_add_text(printer->out, "\n");
}

static struct value number(const char *name, uint64_t value)
{
	return (struct value){.name = name, .type = SDTRACE_TYPE_UNSIGNED, .u64 = value};
}

static struct value string(const char *name, const char *text)
{
	return (struct value){
		.name = name, .type = SDTRACE_TYPE_STRING, .size = strlen(text), .data = text};
}

static void print_remark(struct printer *printer, const struct sdtrace_event *event,
			 const char *name, struct value value)
{
	start_line(printer, event);
	buffer_add_text(printer->out, name);
	end_name(printer, strlen(name));
	add_value(printer->out, &value);
	buffer_add_text(printer->out, "\n");
}

static void print_other_event(struct printer *printer, const struct sdtrace_event *event)
{
	if (printer->counting)
		return;
	if (event->type == SDTRACE_EVENT_LOST)
		print_remark(printer, event, "(lost)", number("count", event->lost));
	else if (event->type == SDTRACE_EVENT_FORK)
		print_remark(printer, event, "(fork)", number("child", (uint64_t)event->child));
	else if (event->type == SDTRACE_EVENT_EXEC)
		print_remark(printer, event, "(exec)",
			     string("file", event->file ? event->file : ""));
	else if (event->type == SDTRACE_EVENT_EXIT && event->signal)
		print_remark(printer, event, "(exit)", number("signal", (uint64_t)event->signal));
	else if (event->type == SDTRACE_EVENT_EXIT && event->status < 0)
		print_remark(printer, event, "(exit)",
			     (struct value){.name = "status",
					    .error = "it was reaped before it could be read"});
	else if (event->type == SDTRACE_EVENT_EXIT)
		print_remark(printer, event, "(exit)", number("status", (uint64_t)event->status));
}

static void print_row(struct printer *printer, const struct row *row)
{
	const char *name = row->record.probe;
	size_t name_width = terminal_width(name, strlen(name));
	struct buffer *out = printer->out;

	if (!printer->count_width) {
		size_t digits = digits_of(row->count);

		printer->count_width = digits > strlen("COUNT") ? digits : strlen("COUNT");
		add_padding(out, strlen("COUNT"), printer->count_width);
		buffer_add_text(out, "COUNT  ");
		end_header(printer);
	}
	add_aligned(out, row->count, printer->count_width);
	add_spaces(out, GAP);
	add_escaped(out, name);
	add_values(printer, name_width, &row->record);
	if (row->overflow) {
		end_name(printer, name_width);
		buffer_add_text(out, "(all other values)");
	}
	buffer_add_text(out, "\n");
}

const struct format text_format = {"text", print_hit, print_other_event, print_row, NULL};
