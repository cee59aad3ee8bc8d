#include "sdt-trace/render/json.h"

#include <math.h>

#include "sdt-trace/render/figures.h"
#include "sdt-trace/render/json_parts.h"

static void add_time_and_pid(struct buffer *out, const struct sdtrace_event *event)
{
	add_number_after(out, ",\"time\":", event->time);
	add_number_after(out, ",\"pid\":", (uint64_t)event->pid);
}

static void write_label(struct buffer *out, const struct sdtrace_site *site, size_t index)
{
	add_string_after(out, ",\"probe\":", site->name);
	add_number_after(out, ",\"index\":", index);
	add_string_after(out, ",\"file\":", site->file);
}

static void print_hit(struct printer *printer, const struct sdtrace_event *event)
{
	struct record record = record_of_event(event);
	const struct label *label = printer_label(printer, event->site, record.index, write_label);
	struct buffer *out = printer->out;

	buffer_add_text(out, "{\"type\":\"hit\"");
	add_time_and_pid(out, event);
	add_number_after(out, ",\"tid\":", (uint64_t)event->tid);
	buffer_add(out, label->text, label->size);
	json_add_record(out, &record);
	if (event->has_duration)
		add_number_after(out, ",\"duration\":", event->duration);
	if (event->tail_call)
		buffer_add_text(out, ",\"tail_call\":true");
	json_add_sampling(printer);
	buffer_add_text(out, "}\n");
}

static void add_key(struct buffer *out, const struct record *record)
{
	add_string_after(out, ",\"probe\":", record->probe);
	if (record->end_probe)
		add_string_after(out, ",\"end_probe\":", record->end_probe);
	add_number_after(out, ",\"index\":", record->index);
	json_add_record(out, record);
}

static void print_span(struct printer *printer, const struct sdtrace_event *event)
{
	const struct sdtrace_span *span = event->span;
	struct record start = record_of_span(span), end = record_of_hit(span->end);
	struct buffer *out = printer->out;

	add_number_after(out, "{\"type\":\"span\",\"time\":", span->start_time);
	add_number_after(out, ",\"duration\":", span->duration);
	add_number_after(out, ",\"pid\":", (uint64_t)event->pid);
	add_number_after(out, ",\"tid\":", (uint64_t)event->tid);
	add_key(out, &start);
	json_add_end(out, &end);
	if (span->end && span->end_tid != event->tid)
		add_number_after(out, ",\"end_tid\":", (uint64_t)span->end_tid);
	if (span->step != SDTRACE_SPAN_ENDED)
		buffer_add_text(out, ",\"unfinished\":true");
	json_add_sampling(printer);
	buffer_add_text(out, "}\n");
}

static void print_other_event(struct printer *printer, const struct sdtrace_event *event)
{
	struct buffer *out = printer->out;

	switch (event->type) {
	case SDTRACE_EVENT_LOST:
		add_number_after(out, "{\"type\":\"lost\",\"count\":", event->lost);
		add_time_and_pid(out, event);
		add_number_after(out, ",\"tid\":", (uint64_t)event->tid);
		break;
	case SDTRACE_EVENT_FORK:
		buffer_add_text(out, "{\"type\":\"fork\"");
		add_time_and_pid(out, event);
		add_number_after(out, ",\"child\":", (uint64_t)event->child);
		break;
	case SDTRACE_EVENT_EXEC:
		buffer_add_text(out, "{\"type\":\"exec\"");
		add_time_and_pid(out, event);
		add_string_after(out, ",\"file\":", event->file ? event->file : "");
		break;
	case SDTRACE_EVENT_EXIT:
		buffer_add_text(out, "{\"type\":\"exit\"");
		add_time_and_pid(out, event);
		if (event->signal)
			add_number_after(out, ",\"signal\":", (uint64_t)event->signal);
		else if (event->status < 0)
			buffer_add_text(out, ",\"status\":null");
		else
			add_number_after(out, ",\"status\":", (uint64_t)event->status);
		break;
	case SDTRACE_EVENT_WARNING:
		buffer_add_text(out, "{\"type\":\"warning\"");
		add_time_and_pid(out, event);
		add_string_after(out, ",\"message\":", event->message);
		break;
	default:
		return;
	}
	buffer_add_text(out, "}\n");
}

/* An exact sum may have more digits than any float holds, so it is printed as two integers. */
static void add_integer(struct buffer *out, __int128 value)
{
	const uint64_t split = NS_PER_SECOND * NS_PER_SECOND;
	unsigned __int128 magnitude = (unsigned __int128)(value < 0 ? -value : value);
	uint64_t high = (uint64_t)(magnitude / split), low = (uint64_t)(magnitude % split);

	add_number_after(out, value < 0 ? "-" : "", high ? high : low);
	if (high)
		buffer_commit(out, put_padded(buffer_reserve(out, PUT_NUMBER_MAX), low, 18));
}

/* A sum, or the edge of the last bucket, can be beyond what a double holds. */
static void add_float(struct buffer *out, double value)
{
	if (isinf(value))
		buffer_add_text(out, value < 0 ? "\"-inf\"" : "\"inf\"");
	else
		buffer_commit(out,
			      put_float(buffer_reserve(out, PUT_NUMBER_MAX), value, sizeof(value)));
}

static void add_amount_after(struct buffer *out, const char *before, const struct sdtrace_row *row,
			     struct sdtrace_amount amount)
{
	buffer_add_text(out, before);
	if (row->has_floats)
		add_float(out, amount.value);
	else
		add_integer(out, amount_exact(amount));
}

static void add_edge_after(struct buffer *out, const char *before, const struct sdtrace_row *row,
			   double edge)
{
	buffer_add_text(out, before);
	if (row->has_floats)
		add_float(out, edge);
	else
		add_integer(out, (__int128)edge);
}

static void add_histogram(struct buffer *out, const struct sdtrace_row *row)
{
	struct sdtrace_bucket bucket;

	add_amount_after(out, ",\"min\":", row, sdtrace_row_figure(row, SDTRACE_FIGURE_MIN));
	add_amount_after(out, ",\"max\":", row, sdtrace_row_figure(row, SDTRACE_FIGURE_MAX));
	add_amount_after(out, ",\"sum\":", row, sdtrace_row_figure(row, SDTRACE_FIGURE_SUM));
	add_amount_after(out, ",\"p50\":", row, sdtrace_row_percentile(row, 50));
	add_amount_after(out, ",\"p90\":", row, sdtrace_row_percentile(row, 90));
	add_amount_after(out, ",\"p99\":", row, sdtrace_row_percentile(row, 99));
	for (size_t i = 0; (bucket = sdtrace_row_bucket(row, i)).count; i++) {
		add_edge_after(out, i ? "},{\"low\":" : ",\"buckets\":[{\"low\":", row, bucket.low);
		add_edge_after(out, ",\"high\":", row, bucket.high);
		add_number_after(out, ",\"count\":", bucket.count);
	}
	buffer_add_text(out, "}]");
}

static void add_cost_after(struct buffer *out, const char *before, double cost)
{
	buffer_add_text(out, before);
	if (cost < 0)
		buffer_add_text(out, "null");
	else
		buffer_add_unsigned(out, (uint64_t)cost);
}

static void add_if_any(struct buffer *out, const char *before, uint64_t count)
{
	if (count)
		add_number_after(out, before, count);
}

static void add_profile(struct printer *printer, const struct sdtrace_row *row)
{
	struct buffer *out = printer->out;

	add_number_after(out, ",\"self\":", figure_of(row, SDTRACE_FIGURE_SELF));
	add_cost_after(out, ",\"cost\":", figure_cost(printer, row, SDTRACE_FIGURE_SUM));
	add_cost_after(out, ",\"self_cost\":", figure_cost(printer, row, SDTRACE_FIGURE_SELF));
	add_if_any(out, ",\"unfinished\":", figure_of(row, SDTRACE_FIGURE_UNFINISHED));
}

static void add_backlog(struct printer *printer, const struct sdtrace_row *row)
{
	struct buffer *out = printer->out;

	add_number_after(out, ",\"oldest\":", figure_of(row, SDTRACE_FIGURE_OLDEST));
	if (printer->options->sum_field || printer->options->mode == MODE_LEAKS)
		add_amount_after(out, ",\"sum\":", row,
				 sdtrace_row_figure(row, SDTRACE_FIGURE_SUM));
	add_if_any(out, ",\"unsure\":", figure_of(row, SDTRACE_FIGURE_DOUBTFUL));
}

static void before_rows(struct printer *printer, const struct report *report)
{
	if (!report->end)
		return;
	add_number_after(printer->out, "{\"type\":\"interval\",\"start\":", report->start);
	add_number_after(printer->out, ",\"time\":", report->end);
	json_add_gaps(printer->out, report->totals);
	buffer_add_text(printer->out, "}\n");
}

static void add_notes(struct printer *printer, const struct record *record)
{
	const struct note *note;
	size_t at = 0;

	while ((note = notes_next_of(&printer->probes->notes, record->index, record->probe, &at)))
		add_string_after(printer->out, at == 1 ? ",\"notes\":[" : ",", note->text);
	buffer_add_text(printer->out, at > 1 ? "]" : "");
}

static void print_row(struct printer *printer, const struct report *report,
		      const struct sdtrace_row *row)
{
	const struct options *options = printer->options;
	struct record record = record_of_row(row);
	struct buffer *out = printer->out;

	if (options_show_open(options))
		buffer_add_text(out, "{\"type\":\"outstanding\"");
	else
		buffer_add_text(out, options->mode == MODE_COUNT ? "{\"type\":\"count\""
								 : "{\"type\":\"hist\"");
	add_key(out, &record);
	add_number_after(out, ",\"count\":", row->count);
	if (options_show_open(options))
		add_backlog(printer, row);
	else if (options->mode != MODE_COUNT)
		add_histogram(out, row);
	if (options->mode == MODE_CALLS)
		add_profile(printer, row);
	add_notes(printer, &record);
	json_add_gaps(out, report->totals);
	json_add_sampling(printer);
	buffer_add_text(out, row->is_overflow ? ",\"overflow\":true}\n" : "}\n");
}

static void print_summary(struct printer *printer, const struct summary *summary)
{
	buffer_add_text(printer->out, "{\"type\":\"summary\",");
	json_add_summary(printer, summary);
	buffer_add_text(printer->out, "}\n");
}

const struct format json_format = {
	.hit = print_hit,
	.span = print_span,
	.other_event = print_other_event,
	.before_rows = before_rows,
	.row = print_row,
	.summary = print_summary,
};
