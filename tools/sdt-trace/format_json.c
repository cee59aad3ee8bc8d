/* JSON Lines. A hit takes no printf and no allocation, as there can be millions a second. */
#include <math.h>

#include "common/json.h"
#include "common/unicode.h"
#include "format.h"

static void add_string(struct buffer *out, const char *text)
{
	size_t size = strlen(text);

	buffer_commit(
		out, json_put_string(buffer_reserve(out, JSON_STRING_MAX(size)), text, size, NULL));
}

/* `before` is all that leads up to the value. */
static inline void add_number_after(struct buffer *out, const char *before, uint64_t value)
{
	buffer_add_text(out, before);
	buffer_add_unsigned(out, value);
}

static inline void add_string_after(struct buffer *out, const char *before, const char *text)
{
	buffer_add_text(out, before);
	add_string(out, text);
}

static char *put_value(char *to, const struct value *value, bool *lossy)
{
	if (value->error)
		return put_literal(to, "null");
	switch (value->type) {
	case SDTRACE_TYPE_SIGNED:
		return put_signed(to, value->i64);
	case SDTRACE_TYPE_UNSIGNED:
		return put_unsigned(to, value->u64);
	case SDTRACE_TYPE_STRING:
		return json_put_string(to, value->data, value->size, lossy);
	case SDTRACE_TYPE_POINTER:
		to = put_hex(put_literal(to, "\""), value->u64);
		break;
	case SDTRACE_TYPE_BYTES:
		to = put_hex_bytes(put_literal(to, "\""), value->data, value->size);
		break;
	case SDTRACE_TYPE_FLOAT:
		/* Readers parse a double, so even a narrower float is written as one, exactly. */
		if (isfinite(value->f64))
			return put_float(to, value->f64, sizeof(double));
		to = put_float(put_literal(to, "\""), value->f64, sizeof(double));
		break;
	default:
		return put_literal(to, "null");
	}
	return put_literal(to, "\"");
}

static bool is_truncated(const struct value *value)
{
	return value_has_data(value) && value->truncated;
}

static bool is_lossy(const struct value *value)
{
	return !value->error && value->type == SDTRACE_TYPE_STRING &&
	       !utf8_is_valid(value->data, value->size);
}

static void add_names(struct buffer *out, const char *opening, const struct record *record,
		      bool (*wanted)(const struct value *value))
{
	bool any = false;

	for (size_t i = 0; i < record->value_count; i++) {
		if (wanted(&record->values[i])) {
			add_string_after(out, any ? "," : opening, record->values[i].name);
			any = true;
		}
	}
	buffer_add_text(out, any ? "]" : "");
}

static void add_errors(struct buffer *out, const struct record *record)
{
	bool any = false;

	for (size_t i = 0; i < record->value_count; i++) {
		if (record->values[i].error) {
			add_string_after(out, any ? "," : ",\"errors\":{", record->values[i].name);
			add_string_after(out, ":", record->values[i].error);
			any = true;
		}
	}
	buffer_add_text(out, any ? "}" : "");
}

static void add_values(struct buffer *out, const struct record *record)
{
	bool flawed = false;

	buffer_add_text(out, ",\"args\":{");
	for (size_t i = 0; i < record->value_count; i++) {
		const struct value *value = &record->values[i];
		size_t name_size = strlen(value->name);
		char *to = buffer_reserve(out, JSON_STRING_MAX(name_size + value->size) +
						       2 * PUT_NUMBER_MAX);

		if (i)
			*to++ = ',';
		to = json_put_string(to, value->name, name_size, NULL);
		*to++ = ':';
		buffer_commit(out, put_value(to, value, &flawed));
		flawed |= value->error || value->truncated;
	}
	buffer_add_text(out, "}");
	if (flawed) {
		add_errors(out, record);
		add_names(out, ",\"truncated\":[", record, is_truncated);
		add_names(out, ",\"lossy\":[", record, is_lossy);
	}
}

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
	add_values(out, record);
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

static void print_row(struct printer *printer, const struct row *row)
{
	struct buffer *out = printer->out;

	add_string_after(out, "{\"type\":\"count\",\"probe\":", row->record.probe);
	add_number_after(out, ",\"index\":", row->record.index);
	add_values(out, &row->record);
	add_number_after(out, ",\"count\":", row->count);
	buffer_add_text(out, row->overflow ? ",\"overflow\":true}\n" : "}\n");
}

static void print_summary(struct printer *printer, const struct summary *summary)
{
	struct buffer *out = printer->out;

	add_string_after(out, "{\"type\":\"summary\",\"backend\":", summary->backend);
	add_number_after(out, ",\"hits\":", summary->hits);
	add_number_after(out, ",\"lost\":", summary->lost);
	buffer_add_text(out,
			summary->lost_exact ? ",\"lost_exact\":true" : ",\"lost_exact\":false");
	add_number_after(out, ",\"filter_errors\":", summary->filter_errors);
	add_number_after(out, ",\"sites\":{\"jump\":", summary->sites.jump);
	add_number_after(out, ",\"breakpoint\":", summary->sites.breakpoint);
	add_number_after(out, ",\"uprobe\":", summary->sites.uprobe);
	add_number_after(out, ",\"refused\":", summary->sites.refused);
	buffer_add_text(out, "}}\n");
}

const struct format json_format = {"json", print_hit, print_other_event, print_row, print_summary};
