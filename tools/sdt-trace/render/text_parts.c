#include "sdt-trace/render/text_parts.h"

#include <inttypes.h>
#include <stdlib.h>

#define SECONDS_WIDTH 4
#define ID_WIDTH 7	  /* pids go up to 4194304 */
#define NAME_WIDTH_MIN 6  /* "(exit)" */
#define NAME_WIDTH_MAX 48 /* a longer name pushes its own line out, not all of them */

static const char *setting(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

void text_choose_style(struct printer *printer, int fd)
{
	const char *locale = setting("LC_ALL") ?: setting("LC_CTYPE") ?: setting("LANG") ?: "";

	printer->colour = live_is_possible(fd) && !setting("NO_COLOR") &&
			  (printer->options->format == FORMAT_TEXT ||
			   printer->options->format == FORMAT_TREE);
	printer->unicode = strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
}

void text_paint(struct printer *printer, enum colour colour)
{
	static const char *const codes[] = {
		[PLAIN] = "\x1b[0m",  [BOLD] = "\x1b[1m",    [FAINT] = "\x1b[2m",
		[GREEN] = "\x1b[32m", [YELLOW] = "\x1b[33m", [CYAN] = "\x1b[36m",
	};

	if (printer->colour)
		buffer_add_text(printer->out, codes[colour]);
}

void text_add_spaces(struct buffer *out, size_t count)
{
	char *to = buffer_reserve(out, count);

	memset(to, ' ', count);
	buffer_commit(out, to + count);
}

void text_add_padding(struct buffer *out, size_t used, size_t width)
{
	text_add_spaces(out, used < width ? width - used : 0);
}

size_t digits_of(uint64_t value)
{
	size_t digits = 1;

	while (value /= 10)
		digits++;
	return digits;
}

void text_add_aligned(struct buffer *out, uint64_t value, size_t width)
{
	text_add_padding(out, digits_of(value), width);
	buffer_add_unsigned(out, value);
}

void text_add_right(struct buffer *out, const char *text, size_t width)
{
	text_add_padding(out, strlen(text), width);
	buffer_add_text(out, text);
}

void text_add_escaped(struct buffer *out, const char *text, size_t size)
{
	buffer_commit(out, terminal_put(buffer_reserve(out, TERMINAL_TEXT_MAX(size)), text, size));
}

static void add_escaped(struct buffer *out, const char *text)
{
	text_add_escaped(out, text, strlen(text));
}

void text_add_painted(struct printer *printer, enum colour colour, const char *text)
{
	text_paint(printer, colour);
	add_escaped(printer->out, text);
	text_paint(printer, PLAIN);
}

static char *put_value(char *to, const struct sdtrace_field *field)
{
	switch (field->type) {
	case SDTRACE_TYPE_SIGNED:
		return put_signed(to, field->value.i64);
	case SDTRACE_TYPE_UNSIGNED:
		return put_unsigned(to, field->value.u64);
	case SDTRACE_TYPE_FLOAT:
		return put_float(to, field->value.f64, field->size);
	case SDTRACE_TYPE_STRING:
		return terminal_put_quoted(to, field->value.data, field->size);
	case SDTRACE_TYPE_BYTES:
		return put_hex_bytes(to, field->value.data, field->size);
	default:
		return put_hex(to, field->value.u64);
	}
}

static void add_bare_value(struct buffer *out, const struct sdtrace_field *field);

static void add_members(struct buffer *out, const struct sdtrace_field *field)
{
	bool is_array = field->type == SDTRACE_TYPE_ARRAY;

	buffer_add_text(out, is_array ? "[" : "{");
	for (size_t i = 0; i < field->size; i++) {
		buffer_add_text(out, i ? ", " : "");
		if (is_array)
			add_bare_value(out, sdtrace_field_member(field, i));
		else
			text_add_value(out, sdtrace_field_member(field, i));
	}
	buffer_add_text(out, is_array ? "]" : "}");
}

static void add_bare_value(struct buffer *out, const struct sdtrace_field *field)
{
	if (field->error) {
		buffer_add_text(out, "<");
		add_escaped(out, field->error);
		buffer_add_text(out, ">");
		return;
	}
	if (field->label) {
		add_escaped(out, field->label);
	} else if (field_has_members(field)) {
		add_members(out, field);
	} else {
		char *to = buffer_reserve(out, TERMINAL_TEXT_MAX(field->size) + 2 * PUT_NUMBER_MAX);

		buffer_commit(out, put_value(to, field));
	}
	if (field->truncated)
		buffer_add_text(out, "...");
}

void text_add_value(struct buffer *out, const struct sdtrace_field *field)
{
	add_escaped(out, field->name);
	buffer_add_text(out, "=");
	add_bare_value(out, field);
}

void text_end_name(struct printer *printer, size_t width)
{
	if (width > printer->name_width && width <= NAME_WIDTH_MAX)
		printer->name_width = width;
	text_add_padding(printer->out, width, printer->name_width);
	text_add_spaces(printer->out, GAP);
}

void text_add_values(struct buffer *out, const struct record *record, const char *separator)
{
	for (size_t i = 0; i < record->field_count; i++) {
		if (i)
			buffer_add_text(out, separator);
		text_add_value(out, record_field(record, i));
	}
}

void text_add_result(struct buffer *out, const struct sdtrace_span *span, const char *lead,
		     const char *separator)
{
	const struct sdtrace_field *field;

	for (size_t i = 0; (field = sdtrace_hit_field(span->end, i)); i++) {
		if (!sdtrace_field_compare(sdtrace_hit_find(span->start, field->name), field))
			continue;
		buffer_add_text(out, lead);
		text_add_value(out, field);
		lead = separator;
	}
}

const char *text_name_of(struct printer *printer, const struct record *record)
{
	struct buffer *name = &printer->scratch;

	if (!record->end_probe)
		return record->probe;
	name->count = 0;
	buffer_add_text(name, record->probe);
	buffer_add_text(name, text_arrow(printer));
	buffer_add(name, record->end_probe, strlen(record->end_probe) + 1);
	return name->items;
}

void text_add_sampling(struct printer *printer)
{
	if (!printer->options->sample)
		return;
	text_paint(printer, YELLOW);
	buffer_print(printer->out, "(a sample of 1 in %" PRIu64 "; figures are not scaled up)",
		     printer->options->sample);
	text_paint(printer, PLAIN);
	buffer_add_text(printer->out, "\n");
}

void text_end_header(struct printer *printer)
{
	if (printer->name_width < NAME_WIDTH_MIN)
		printer->name_width = NAME_WIDTH_MIN;
	if (printer->name_width > NAME_WIDTH_MAX)
		printer->name_width = NAME_WIDTH_MAX;
	buffer_add_text(printer->out, "PROBE");
	text_end_name(printer, strlen("PROBE"));
	buffer_add_text(printer->out, "FIELDS");
	text_paint(printer, PLAIN);
	buffer_add_text(printer->out, "\n");
}

void text_add_origin(struct printer *printer, uint64_t time, pid_t pid, pid_t tid,
		     uint64_t goroutine)
{
	struct buffer *out = printer->out;

	time = time > printer->start_time ? time - printer->start_time : 0;
	text_add_aligned(out, time / NS_PER_SECOND, SECONDS_WIDTH);
	buffer_add_text(out, ".");
	buffer_commit(out, put_padded(buffer_reserve(out, 6), time % NS_PER_SECOND / 1000, 6));
	text_add_aligned(out, (uint64_t)pid, GAP + ID_WIDTH);
	if (goroutine) {
		size_t width = digits_of(goroutine) + 1;

		text_add_spaces(out, GAP + (width < ID_WIDTH ? ID_WIDTH - width : 0));
		buffer_add_text(out, "g");
		buffer_add_unsigned(out, goroutine);
	} else {
		text_add_aligned(out, (uint64_t)(tid ? tid : pid), GAP + ID_WIDTH);
	}
	text_add_spaces(out, GAP);
}

static struct sdtrace_field number(const char *name, uint64_t value)
{
	return (struct sdtrace_field){
		.name = name, .type = SDTRACE_TYPE_UNSIGNED, .value.u64 = value};
}

static struct sdtrace_field string(const char *name, const char *text)
{
	return (struct sdtrace_field){.name = name,
				      .type = SDTRACE_TYPE_STRING,
				      .size = strlen(text),
				      .value.data = text};
}

const char *text_remark(const struct sdtrace_event *event, struct sdtrace_field *field)
{
	switch (event->type) {
	case SDTRACE_EVENT_LOST:
		*field = number("count", event->lost);
		return "(lost)";
	case SDTRACE_EVENT_FORK:
		*field = number("child", (uint64_t)event->child);
		return "(fork)";
	case SDTRACE_EVENT_EXEC:
		*field = string("file", event->file ? event->file : "");
		return "(exec)";
	case SDTRACE_EVENT_EXIT:
		*field = event->signal ? number("signal", (uint64_t)event->signal)
				       : number("status", (uint64_t)event->status);
		if (!event->signal && event->status < 0)
			field->error = "it was reaped before it could be read";
		return "(exit)";
	default:
		return NULL;
	}
}

static void add_hex_after(struct buffer *out, const char *before, uint64_t value)
{
	buffer_add_text(out, before);
	buffer_commit(out, put_hex(buffer_reserve(out, PUT_NUMBER_MAX), value));
}

static void add_symbol(struct printer *printer, const struct sdtrace_frame *frame,
		       const struct sdtrace_symbol *symbol)
{
	struct buffer *out = printer->out;

	if (!symbol->name)
		add_hex_after(out, "", frame->file ? frame->link_address : frame->address);
	else
		add_escaped(out, symbol->name);
	if (symbol->name && symbol->offset && !symbol->source)
		add_hex_after(out, "+", symbol->offset);
	text_paint(printer, FAINT);
	if (symbol->source) {
		buffer_add_text(out, " at ");
		add_escaped(out, basename(symbol->source));
		buffer_add_text(out, ":");
		buffer_add_unsigned(out, symbol->line);
	} else if (frame->file) {
		buffer_add_text(out, " in ");
		add_escaped(out, basename(frame->file));
	}
	buffer_add_text(out, symbol->inlined ? " (inlined)" : "");
	text_paint(printer, PLAIN);
	buffer_add_text(out, "\n");
}

void text_add_stack(struct printer *printer, const struct record *record, size_t indent)
{
	const struct sdtrace_symbol *symbol;

	for (size_t i = 0; i < record->frame_count; i++) {
		for (size_t j = 0; (symbol = sdtrace_frame_symbol(record_frame(record, i), j));
		     j++) {
			text_add_spaces(printer->out, indent);
			add_symbol(printer, record_frame(record, i), symbol);
		}
	}
	if (record->stack_cut) {
		text_add_spaces(printer->out, indent);
		buffer_add_text(printer->out, "(cut)\n");
	}
}
