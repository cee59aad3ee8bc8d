#include "sdt-trace/render/json.h"

#include <float.h>
#include <math.h>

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

static void print_hit(struct printer *printer, const struct sdtrace_event *event,
		      const struct record *record)
{
	const struct label *label = printer_label(printer, event->site, record->index, write_label);
	struct buffer *out = printer->out;

	buffer_add_text(out, "{\"type\":\"hit\"");
	add_time_and_pid(out, event);
	add_number_after(out, ",\"tid\":", (uint64_t)event->tid);
	buffer_add(out, label->text, label->size);
	json_add_record(out, record);
	if (event->has_duration)
		add_number_after(out, ",\"duration\":", event->duration);
	if (event->tail_call)
		buffer_add_text(out, ",\"tail_call\":true");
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

static void add_amount_after(struct buffer *out, const char *before,
			     const struct histogram *histogram, amount value)
{
	buffer_add_text(out, before);
	/* A sum, or the edge of the last bucket, can be beyond what a double holds. */
	if (fabsl(value) > DBL_MAX)
		buffer_add_text(out, value < 0 ? "\"-inf\"" : "\"inf\"");
	else if (histogram->has_floats)
		buffer_commit(out, put_float(buffer_reserve(out, PUT_NUMBER_MAX), (double)value,
					     sizeof(double)));
	else
		buffer_print(out, "%.0Lf", value);
}

/* An exact sum may have more digits than any float holds, so it is printed as two integers. */
static void add_exact_sum(struct buffer *out, __int128 sum)
{
	const uint64_t split = NS_PER_SECOND * NS_PER_SECOND;
	unsigned __int128 magnitude = (unsigned __int128)(sum < 0 ? -sum : sum);
	uint64_t high = (uint64_t)(magnitude / split), low = (uint64_t)(magnitude % split);

	add_number_after(out, sum < 0 ? ",\"sum\":-" : ",\"sum\":", high ? high : low);
	if (high)
		buffer_commit(out, put_padded(buffer_reserve(out, PUT_NUMBER_MAX), low, 18));
}

static void add_histogram(struct buffer *out, const struct histogram *histogram)
{
	const char *before = ",\"buckets\":[{\"low\":";
	struct bucket bucket;

	add_amount_after(out, ",\"min\":", histogram, histogram_min(histogram));
	add_amount_after(out, ",\"max\":", histogram, histogram_max(histogram));
	if (histogram->has_floats)
		add_amount_after(out, ",\"sum\":", histogram, histogram_sum(histogram));
	else
		add_exact_sum(out, histogram->integer_sum);
	add_amount_after(out, ",\"p50\":", histogram, histogram_percentile(histogram, 50));
	add_amount_after(out, ",\"p90\":", histogram, histogram_percentile(histogram, 90));
	add_amount_after(out, ",\"p99\":", histogram, histogram_percentile(histogram, 99));
	for (size_t at = 0; histogram_next_bucket(histogram, &at, &bucket);
	     before = "},{\"low\":") {
		add_amount_after(out, before, histogram, bucket.low);
		add_amount_after(out, ",\"high\":", histogram, bucket.high);
		add_number_after(out, ",\"count\":", bucket.count);
	}
	buffer_add_text(out, "}]");
}

static void before_rows(struct printer *printer, const struct table *table)
{
	if (!table->end)
		return;
	add_number_after(printer->out, "{\"type\":\"interval\",\"start\":", table->start);
	add_number_after(printer->out, ",\"time\":", table->end);
	buffer_add_text(printer->out, "}\n");
}

static void add_notes(struct printer *printer, const struct row *row)
{
	const struct note *note;
	size_t at = 0;

	while ((note = notes_next_of(&printer->probes->notes, row->record->index,
				     row->record->probe, &at)))
		add_string_after(printer->out, at == 1 ? ",\"notes\":[" : ",", note->text);
	buffer_add_text(printer->out, at > 1 ? "]" : "");
}

static void print_row(struct printer *printer, const struct row *row)
{
	struct buffer *out = printer->out;

	buffer_add_text(out, row->histogram ? "{\"type\":\"hist\"" : "{\"type\":\"count\"");
	add_string_after(out, ",\"probe\":", row->record->probe);
	if (row->record->end_probe)
		add_string_after(out, ",\"end_probe\":", row->record->end_probe);
	add_number_after(out, ",\"index\":", row->record->index);
	json_add_record(out, row->record);
	add_number_after(out, ",\"count\":", row->count);
	if (row->histogram)
		add_histogram(out, row->histogram);
	add_notes(printer, row);
	buffer_add_text(out, row->overflow ? ",\"overflow\":true}\n" : "}\n");
}

static void print_summary(struct printer *printer, const struct summary *summary)
{
	buffer_add_text(printer->out, "{\"type\":\"summary\",");
	json_add_summary(printer, summary);
	buffer_add_text(printer->out, "}\n");
}

const struct format json_format = {
	.hit = print_hit,
	.other_event = print_other_event,
	.before_rows = before_rows,
	.row = print_row,
	.summary = print_summary,
};
