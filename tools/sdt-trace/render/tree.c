#include "sdt-trace/render/tree.h"

#include "sdt-trace/render/text_parts.h"
#include "sdt-trace/render/units.h"

#define DURATION_WIDTH 8
#define INDENT 2
#define LEVELS_MAX 40 /* deeper lines give their depth as a number */

static void start_line(struct printer *printer, uint64_t time, const struct lane *lane,
		       size_t depth, const char *duration)
{
	struct buffer *out = printer->out;

	if (!printer->started) {
		text_add_painted(printer, BOLD, TEXT_ORIGIN_HEADER "DURATION  CALL");
		buffer_add_text(out, "\n");
		printer->started = true;
	}
	text_add_origin(printer, time, lane->pid, lane->tid, lane->goroutine);
	text_add_right(out, duration, DURATION_WIDTH);
	text_add_spaces(out, GAP + INDENT * (depth < LEVELS_MAX ? depth : LEVELS_MAX));
	if (depth > LEVELS_MAX)
		buffer_print(out, "[%zu] ", depth);
}

static void add_name(struct printer *printer, const struct span *span, enum colour colour)
{
	bool is_call = span->site->kind == SDTRACE_KIND_ENTRY;
	const char *name = is_call ? function_of(span->site) : span->site->name;

	text_paint(printer, colour);
	text_add_escaped(printer->out, name, is_call ? strlen(name) : marker_stem(name));
	text_paint(printer, PLAIN);
}

static void add_fields(struct printer *printer, const struct span *span)
{
	buffer_add_text(printer->out, "(");
	text_add_values(printer->out, span->start, ", ");
	buffer_add_text(printer->out, ")");
}

static void add_call(struct printer *printer, const struct span *span)
{
	add_name(printer, span, CYAN);
	add_fields(printer, span);
	if (span->resumed_at)
		text_add_painted(printer, YELLOW, " (resumed)");
}

static void end_line(struct printer *printer, const struct record *record)
{
	buffer_add_text(printer->out, "\n");
	text_add_stack(printer, record, strlen(TEXT_ORIGIN_HEADER) + DURATION_WIDTH + GAP + INDENT);
}

static void print_opening(struct printer *printer, const struct lane *lane, size_t depth)
{
	const struct span *span = &lane->spans.items[depth];

	start_line(printer, span_shown_at(span), lane, depth, "");
	add_call(printer, span);
	buffer_add_text(printer->out, " {");
	end_line(printer, span->start);
}

/* A span's opening line is held back, in case its end comes next. This prints that line. */
static void catch_up(struct printer *printer)
{
	if (printer->unprinted)
		print_opening(printer, printer->unprinted, printer->unprinted->spans.count - 1);
	printer->unprinted = NULL;
}

static void open_span(struct printer *printer, const struct lane *lane)
{
	if (printer->unprinted == lane)
		print_opening(printer, lane, lane->spans.count - 2);
	else
		catch_up(printer);
	printer->unprinted = lane;
}

/* Adds the values of the end that its start did not have. */
static void add_result(struct printer *printer, const struct span *span, const struct record *end)
{
	const char *separator = " -> ";

	for (size_t i = 0; i < end->value_count; i++) {
		const struct value *known = record_find(span->start, end->values[i].name);

		if (known && !value_compare(known, &end->values[i]))
			continue;
		buffer_add_text(printer->out, separator);
		text_add_value(printer->out, &end->values[i]);
		separator = ", ";
	}
}

static void close_span(struct printer *printer, const struct lane *lane, const struct ending *end)
{
	static const char *const remarks[] = {[ENDING_UNSEEN] = " (no end seen)",
					      [ENDING_TAIL_CALL] = " (tail call)",
					      [ENDING_SUSPENDED] = " (suspended)"};
	const struct span *span = lane_top(lane);
	bool is_leaf = printer->unprinted == lane;
	bool ended = end->kind == ENDING_SEEN;

	if (is_leaf)
		printer->unprinted = NULL;
	catch_up(printer);
	start_line(printer, is_leaf ? span_shown_at(span) : end->time, lane, lane->spans.count - 1,
		   ended ? duration_text(end->duration).text : "");
	if (is_leaf) {
		add_call(printer, span);
	} else {
		buffer_add_text(printer->out, "} ");
		add_name(printer, span, FAINT);
		if (span->has_overtaken)
			add_fields(printer, span);
	}
	if (ended)
		add_result(printer, span, end->record);
	else
		text_add_painted(printer, YELLOW, remarks[end->kind]);
	end_line(printer, is_leaf ? span->start : &(struct record){0});
}

/* Indentation cannot show which start a detached span closes, so the line repeats the fields. */
static void close_detached(struct printer *printer, const struct lane *lane,
			   const struct open_span *open, const struct sdtrace_event *event,
			   const struct record *record)
{
	const struct span *span = &open->span;

	catch_up(printer);
	start_line(printer, event ? event->time : span->time,
		   &(struct lane){.pid = open->pid, .tid = open->tid}, lane ? lane->spans.count : 0,
		   event ? duration_text(event->time - span->time).text : "");
	buffer_add_text(printer->out, "} ");
	add_name(printer, span, FAINT);
	add_fields(printer, span);
	if (event)
		add_result(printer, span, record);
	else
		text_add_painted(printer, YELLOW, " (no end seen)");
	buffer_add_text(printer->out, "\n");
}

static void print_point(struct printer *printer, const struct lane *lane,
			const struct sdtrace_event *event, const struct record *record)
{
	catch_up(printer);
	start_line(printer, event->time, lane, lane->spans.count,
		   event->has_duration ? duration_text(event->duration).text : "");
	text_add_painted(printer, CYAN, record->probe);
	text_add_spaces(printer->out, record->value_count ? GAP : 0);
	text_add_values(printer->out, record, " ");
	end_line(printer, record);
}

static void print_other_event(struct printer *printer, const struct sdtrace_event *event)
{
	struct value value;
	const char *name = text_remark(event, &value);

	if (!name)
		return;
	catch_up(printer);
	start_line(printer, event->time, &(struct lane){.pid = event->pid, .tid = event->tid}, 0,
		   "");
	text_add_painted(printer, YELLOW, name);
	text_add_spaces(printer->out, GAP);
	text_add_value(printer->out, &value);
	buffer_add_text(printer->out, "\n");
}

static const struct picture picture = {open_span, close_span, catch_up, close_detached,
				       print_point};

const struct format tree_format = {
	.picture = &picture,
	.other_event = print_other_event,
	.idle = catch_up,
};
