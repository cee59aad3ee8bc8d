#include "sdt-trace/render/tree.h"

#include "base/marker_names.h"
#include "sdt-trace/render/text_parts.h"
#include "sdt-trace/render/units.h"

#define INDENT 2
#define LEVELS_MAX 40 /* deeper lines give their depth as a number */

static struct opening place_of(const struct sdtrace_event *event)
{
	struct opening place = {.time = event->time,
				.goroutine = event->goroutine,
				.pid = event->pid,
				.tid = event->tid};

	if (event->span) {
		place.start = event->span->start;
		place.id = event->span->id;
		place.depth = event->span->depth;
		place.is_resumed = event->span->is_resumed;
	}
	return place;
}

static void start_line(struct printer *printer, const struct opening *place, const char *duration)
{
	struct buffer *out = printer->out;

	if (!printer->started) {
		text_add_sampling(printer);
		text_add_painted(printer, BOLD, TEXT_ORIGIN_HEADER "DURATION  CALL");
		buffer_add_text(out, "\n");
		printer->started = true;
	}
	text_add_origin(printer, place->time, place->pid, place->tid, place->goroutine);
	text_add_right(out, duration, DURATION_WIDTH);
	text_add_spaces(out, GAP + INDENT * (size_t)MIN(place->depth, LEVELS_MAX));
	if (place->depth > LEVELS_MAX)
		buffer_print(out, "[%u] ", place->depth);
}

static void add_name(struct printer *printer, const struct sdtrace_hit *start, enum colour colour)
{
	bool is_call = start->site->kind == SDTRACE_KIND_ENTRY;
	const char *name = is_call ? function_of(start->site) : start->name;

	text_paint(printer, colour);
	text_add_escaped(printer->out, name, is_call ? strlen(name) : marker_stem(name));
	text_paint(printer, PLAIN);
}

static void add_fields(struct printer *printer, const struct sdtrace_hit *start)
{
	struct record record = record_of_hit(start);

	buffer_add_text(printer->out, "(");
	text_add_values(printer->out, &record, ", ");
	buffer_add_text(printer->out, ")");
}

static void add_call(struct printer *printer, const struct opening *opening)
{
	add_name(printer, opening->start, CYAN);
	add_fields(printer, opening->start);
	if (opening->is_resumed)
		text_add_painted(printer, YELLOW, " (resumed)");
}

/* Adds the stack of `hit`, which may be NULL. */
static void end_line(struct printer *printer, const struct sdtrace_hit *hit)
{
	struct record record = record_of_hit(hit);

	buffer_add_text(printer->out, "\n");
	text_add_stack(printer, &record,
		       strlen(TEXT_ORIGIN_HEADER) + DURATION_WIDTH + GAP + INDENT);
}

/* A span's opening line is held back, in case its end comes next. This prints that line. */
static void catch_up(struct printer *printer)
{
	struct opening *opening = &printer->unprinted;

	if (!opening->start)
		return;
	start_line(printer, opening, "");
	add_call(printer, opening);
	buffer_add_text(printer->out, " {");
	end_line(printer, take_pointer(opening->start));
}

static void close_span(struct printer *printer, const struct sdtrace_event *event)
{
	static const char *const remarks[] = {[SDTRACE_SPAN_UNSEEN] = " (no end seen)",
					      [SDTRACE_SPAN_TAIL_CALL] = " (tail call)",
					      [SDTRACE_SPAN_SUSPENDED] = " (suspended)"};
	const struct sdtrace_span *span = event->span;
	bool is_leaf = printer->unprinted.start && printer->unprinted.id == span->id;
	struct opening place = is_leaf ? printer->unprinted : place_of(event);

	if (is_leaf)
		printer->unprinted.start = NULL;
	catch_up(printer);
	start_line(printer, &place, span->has_duration ? duration_text(span->duration).text : "");
	if (is_leaf) {
		add_call(printer, &place);
	} else {
		buffer_add_text(printer->out, "} ");
		add_name(printer, span->start, FAINT);
		/* Indentation cannot show which start such a line closes. */
		if (span->has_overtaken || span->is_detached)
			add_fields(printer, span->start);
	}
	if (span->step == SDTRACE_SPAN_ENDED)
		text_add_result(printer->out, span, " -> ", ", ");
	else
		text_add_painted(printer, YELLOW, remarks[span->step]);
	end_line(printer, is_leaf ? span->start : NULL);
}

static void print_point(struct printer *printer, const struct sdtrace_event *event)
{
	const struct sdtrace_span *span = event->span;
	struct record record = record_of_hit(span->start);
	struct opening place = place_of(event);

	catch_up(printer);
	start_line(printer, &place, span->has_duration ? duration_text(span->duration).text : "");
	text_add_painted(printer, CYAN, record.probe);
	text_add_spaces(printer->out, record.field_count ? GAP : 0);
	text_add_values(printer->out, &record, " ");
	end_line(printer, span->start);
}

static void print_step(struct printer *printer, const struct sdtrace_event *event)
{
	if (event->span->step == SDTRACE_SPAN_OPENED) {
		catch_up(printer);
		printer->unprinted = place_of(event);
	} else if (event->span->step == SDTRACE_SPAN_POINT) {
		print_point(printer, event);
	} else {
		close_span(printer, event);
	}
}

static void print_other_event(struct printer *printer, const struct sdtrace_event *event)
{
	struct opening place = place_of(event);
	struct sdtrace_field value;
	const char *name = text_remark(event, &value);

	if (!name)
		return;
	catch_up(printer);
	start_line(printer, &place, "");
	text_add_painted(printer, YELLOW, name);
	text_add_spaces(printer->out, GAP);
	text_add_value(printer->out, &value);
	buffer_add_text(printer->out, "\n");
}

const struct format tree_format = {
	.span = print_step,
	.other_event = print_other_event,
	.idle = catch_up,
};
