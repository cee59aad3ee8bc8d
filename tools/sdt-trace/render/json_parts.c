#include "sdt-trace/render/json_parts.h"

#include <math.h>

#include "common/json.h"
#include "common/unicode.h"

void json_add_string(struct buffer *out, const char *text, size_t size)
{
	buffer_commit(
		out, json_put_string(buffer_reserve(out, JSON_STRING_MAX(size)), text, size, NULL));
}

static char *put_value(char *to, const struct sdtrace_field *field, bool *lossy)
{
	if (field->error)
		return put_literal(to, "null");
	switch (field->type) {
	case SDTRACE_TYPE_SIGNED:
		return put_signed(to, field->value.i64);
	case SDTRACE_TYPE_UNSIGNED:
		return put_unsigned(to, field->value.u64);
	case SDTRACE_TYPE_STRING:
		return json_put_string(to, field->value.data, field->size, lossy);
	case SDTRACE_TYPE_POINTER:
		to = put_hex(put_literal(to, "\""), field->value.u64);
		break;
	case SDTRACE_TYPE_BYTES:
		to = put_hex_bytes(put_literal(to, "\""), field->value.data, field->size);
		break;
	case SDTRACE_TYPE_FLOAT:
		/* Readers parse a double, so even a narrower float is written as one, exactly. */
		if (isfinite(field->value.f64))
			return put_float(to, field->value.f64, sizeof(double));
		to = put_float(put_literal(to, "\""), field->value.f64, sizeof(double));
		break;
	default:
		return put_literal(to, "null");
	}
	return put_literal(to, "\"");
}

static bool is_unavailable(const struct sdtrace_field *field)
{
	return field->error;
}

static bool is_truncated(const struct sdtrace_field *field)
{
	return !field->error && field->truncated;
}

static bool is_lossy(const struct sdtrace_field *field)
{
	return !field->error && field->type == SDTRACE_TYPE_STRING &&
	       !utf8_is_valid(field->value.data, field->size);
}

/* A key after "args" that names the values with one kind of flaw. */
struct flaw_list {
	bool (*has_flaw)(const struct sdtrace_field *field);
	const char *key;
	const char *opening;
	const char *closing;
};

static const struct flaw_list flaw_lists[] = {
	{is_unavailable, "errors", "\":{", "}"},
	{is_truncated, "truncated", "\":[", "]"},
	{is_lossy, "lossy", "\":[", "]"},
};

/* The way from a field down to one of its members. */
struct path {
	const struct path *outer; /* NULL for a field */
	const struct sdtrace_field *field;
	size_t position; /* among the members */
};

/* Adds a name such as "line.ends[1].x" to a JSON string that is open. */
static void add_path(struct buffer *out, const struct path *path)
{
	const struct sdtrace_field *whole = path->outer ? path->outer->field : NULL;

	if (whole)
		add_path(out, path->outer);
	if (whole && whole->type == SDTRACE_TYPE_ARRAY) {
		add_number_after(out, "[", path->position);
		buffer_add_text(out, "]");
		return;
	}

	size_t quote = out->count;

	/* The name's opening quote becomes the dot, and its closing one goes. */
	json_add_string(out, path->field->name, strlen(path->field->name));
	out->items[quote] = whole ? '.' : '"';
	out->count--;
}

/* `prefix` comes before the list's key, and becomes NULL once the list is open. */
static void add_flaws(struct buffer *out, const struct flaw_list *list, const struct path *path,
		      const char **prefix)
{
	const struct sdtrace_field *field = path->field;

	if (list->has_flaw(field)) {
		if (*prefix)
			buffer_print(out, ",\"%s%s%s", *prefix, list->key, list->opening);
		else
			buffer_add_text(out, ",");
		add_path(out, path);
		buffer_add_text(out, "\"");
		if (field->error)
			add_string_after(out, ":", field->error);
		*prefix = NULL;
	}
	for (size_t i = 0; field_has_members(field) && i < field->size; i++)
		add_flaws(out, list, &(struct path){path, sdtrace_field_member(field, i), i},
			  prefix);
}

static void add_flaw_lists(struct buffer *out, const struct record *record, const char *prefix)
{
	for (size_t list = 0; list < ARRAY_SIZE(flaw_lists); list++) {
		const char *unopened = prefix;

		for (size_t i = 0; i < record->field_count; i++)
			add_flaws(out, &flaw_lists[list],
				  &(struct path){NULL, record_field(record, i), i}, &unopened);
		buffer_add_text(out, unopened ? "" : flaw_lists[list].closing);
	}
}

/* Adds one item of an object or an array. Returns whether it is unavailable, cut or not UTF-8. */
static bool add_item(struct buffer *out, const struct sdtrace_field *field, size_t position,
		     bool has_name)
{
	bool flawed = field->error || field->truncated,
	     is_array = field->type == SDTRACE_TYPE_ARRAY;
	size_t name_size = strlen(field->name);
	char *to =
		buffer_reserve(out, JSON_STRING_MAX(name_size + field->size) + 2 * PUT_NUMBER_MAX);

	if (position)
		*to++ = ',';
	if (has_name) {
		to = json_put_string(to, field->name, name_size, NULL);
		*to++ = ':';
	}
	if (!field_has_members(field)) {
		buffer_commit(out, put_value(to, field, &flawed));
		return flawed;
	}
	*to++ = is_array ? '[' : '{';
	buffer_commit(out, to);
	for (size_t i = 0; i < field->size; i++)
		flawed |= add_item(out, sdtrace_field_member(field, i), i, !is_array);
	buffer_add(out, is_array ? "]" : "}", 1);
	return flawed;
}

static bool add_fields(struct buffer *out, const struct record *record)
{
	bool flawed = false;

	buffer_add(out, "{", 1);
	for (size_t i = 0; i < record->field_count; i++)
		flawed |= add_item(out, record_field(record, i), i, true);
	buffer_add(out, "}", 1);
	return flawed;
}

bool json_add_args(struct buffer *out, const struct record *record)
{
	buffer_add_text(out, ",\"args\":");
	return add_fields(out, record);
}

static void add_symbol(struct buffer *out, const struct sdtrace_frame *frame,
		       const struct sdtrace_symbol *symbol)
{
	add_number_after(out, "{\"address\":", frame->address);
	if (symbol->name)
		add_string_after(out, ",\"symbol\":", symbol->name);
	else
		buffer_add_text(out, ",\"symbol\":null");
	if (symbol->inlined)
		buffer_add_text(out, ",\"inlined\":true");
	else if (symbol->name)
		add_number_after(out, ",\"offset\":", symbol->offset);
	if (symbol->source) {
		add_string_after(out, ",\"source\":", symbol->source);
		add_number_after(out, ",\"line\":", symbol->line);
	}
	if (frame->file) {
		add_string_after(out, ",\"file\":", frame->file);
		add_number_after(out, ",\"link_address\":", frame->link_address);
	}
	buffer_add_text(out, "}");
}

static void add_stack(struct buffer *out, const struct record *record)
{
	const struct sdtrace_symbol *symbol;

	if (!record->frame_count && !record->stack_cut)
		return;
	buffer_add_text(out, ",\"stack\":[");
	for (size_t i = 0; i < record->frame_count; i++) {
		for (size_t j = 0; (symbol = sdtrace_frame_symbol(record_frame(record, i), j));
		     j++) {
			buffer_add_text(out, i || j ? "," : "");
			add_symbol(out, record_frame(record, i), symbol);
		}
	}
	buffer_add_text(out, record->stack_cut ? "],\"stack_cut\":true" : "]");
}

void json_add_record(struct buffer *out, const struct record *record)
{
	if (json_add_args(out, record))
		add_flaw_lists(out, record, "");
	add_stack(out, record);
}

void json_add_end(struct buffer *out, const struct record *end)
{
	buffer_add_text(out, ",\"end_args\":");
	if (add_fields(out, end))
		add_flaw_lists(out, end, "end_");
	add_stack(out, end);
}

void json_add_gaps(struct buffer *out, const struct sdtrace_totals *totals)
{
	if (totals->lost) {
		buffer_add_text(out, ",\"lost_share\":");
		buffer_commit(out, put_float(buffer_reserve(out, PUT_NUMBER_MAX),
					     (float)totals->lost_share, sizeof(float)));
	}
	if (totals->is_partial)
		buffer_add_text(out, ",\"partial\":true");
}

void json_add_summary(struct printer *printer, const struct summary *summary)
{
	const struct options *options = printer->options;
	struct buffer *out = printer->out;

	add_string_after(out, "\"backend\":", summary->backend);
	add_number_after(out, ",\"hits\":", summary->hits);
	add_number_after(out, ",\"lost\":", summary->lost);
	buffer_add_text(out,
			summary->lost_exact ? ",\"lost_exact\":true" : ",\"lost_exact\":false");
	add_number_after(out, ",\"filter_errors\":", summary->filter_errors);
	if (options->mode >= MODE_LATENCY) {
		add_number_after(out, ",\"unmatched\":", summary->totals->unmatched);
		add_number_after(out, ",\"dropped\":", summary->totals->dropped);
	}
	if (options->hist_field || options->sum_field || options->match ||
	    options->mode == MODE_LEAKS)
		add_number_after(out, ",\"skipped\":", summary->totals->skipped);
	if (options->has_rows)
		json_add_gaps(out, summary->totals);
	json_add_sampling(printer);
	add_number_after(out, ",\"sites\":{\"jump\":", summary->sites.jump);
	add_number_after(out, ",\"breakpoint\":", summary->sites.breakpoint);
	add_number_after(out, ",\"uprobe\":", summary->sites.uprobe);
	add_number_after(out, ",\"refused\":", summary->sites.refused);
	buffer_add_text(out, "}");
}
