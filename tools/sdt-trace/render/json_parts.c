#include "sdt-trace/render/json_parts.h"

#include <math.h>

#include "common/json.h"
#include "common/unicode.h"

void json_add_string(struct buffer *out, const char *text, size_t size)
{
	buffer_commit(
		out, json_put_string(buffer_reserve(out, JSON_STRING_MAX(size)), text, size, NULL));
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

static bool is_unavailable(const struct value *value)
{
	return value->error;
}

static bool is_truncated(const struct value *value)
{
	return !value->error && value->truncated;
}

static bool is_lossy(const struct value *value)
{
	return !value->error && value->type == SDTRACE_TYPE_STRING &&
	       !utf8_is_valid(value->data, value->size);
}

/* A key after "args" that names the values with one kind of flaw. */
struct flaw_list {
	bool (*has_flaw)(const struct value *value);
	const char *opening;
	const char *closing;
};

static const struct flaw_list flaw_lists[] = {
	{is_unavailable, ",\"errors\":{", "}"},
	{is_truncated, ",\"truncated\":[", "]"},
	{is_lossy, ",\"lossy\":[", "]"},
};

/* The way from a field down to one of its members. */
struct path {
	const struct path *outer; /* NULL for a field */
	const struct value *value;
};

/* Adds a name such as "line.ends[1].x" to a JSON string that is open. */
static void add_path(struct buffer *out, const struct path *path)
{
	const struct value *whole = path->outer ? path->outer->value : NULL;

	if (whole)
		add_path(out, path->outer);
	if (whole && whole->type == SDTRACE_TYPE_ARRAY) {
		add_number_after(out, "[", (uint64_t)(path->value - whole->members));
		buffer_add_text(out, "]");
		return;
	}

	size_t quote = out->count;

	/* The name's opening quote becomes the dot, and its closing one goes. */
	json_add_string(out, path->value->name, strlen(path->value->name));
	out->items[quote] = whole ? '.' : '"';
	out->count--;
}

/* Returns whether the list has been opened by now. */
static bool add_flaws(struct buffer *out, const struct flaw_list *list, const struct path *path,
		      bool is_open)
{
	const struct value *value = path->value;

	if (list->has_flaw(value)) {
		buffer_add_text(out, is_open ? "," : list->opening);
		add_path(out, path);
		buffer_add_text(out, "\"");
		if (value->error)
			add_string_after(out, ":", value->error);
		is_open = true;
	}
	for (size_t i = 0; value_has_members(value) && i < value->size; i++)
		is_open = add_flaws(out, list, &(struct path){path, &value->members[i]}, is_open);
	return is_open;
}

static void add_flaw_list(struct buffer *out, const struct flaw_list *list,
			  const struct record *record)
{
	bool is_open = false;

	for (size_t i = 0; i < record->value_count; i++)
		is_open = add_flaws(out, list, &(struct path){NULL, &record->values[i]}, is_open);
	buffer_add_text(out, is_open ? list->closing : "");
}

/* Adds an object, or an array. Returns whether a value in it is unavailable, cut or not UTF-8. */
static bool add_values(struct buffer *out, const struct value *values, size_t count, bool is_array)
{
	bool flawed = false;

	buffer_add(out, is_array ? "[" : "{", 1);
	for (size_t i = 0; i < count; i++) {
		const struct value *value = &values[i];
		size_t name_size = strlen(value->name);
		char *to = buffer_reserve(out, JSON_STRING_MAX(name_size + value->size) +
						       2 * PUT_NUMBER_MAX);

		if (i)
			*to++ = ',';
		if (!is_array) {
			to = json_put_string(to, value->name, name_size, NULL);
			*to++ = ':';
		}
		if (value_has_members(value)) {
			buffer_commit(out, to);
			flawed |= add_values(out, value->members, value->size,
					     value->type == SDTRACE_TYPE_ARRAY);
		} else {
			buffer_commit(out, put_value(to, value, &flawed));
		}
		flawed |= value->error || value->truncated;
	}
	buffer_add(out, is_array ? "]" : "}", 1);
	return flawed;
}

bool json_add_args(struct buffer *out, const struct record *record)
{
	buffer_add_text(out, ",\"args\":");
	return add_values(out, record->values, record->value_count, false);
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

	buffer_add_text(out, ",\"stack\":[");
	for (size_t i = 0; i < record->frame_count; i++) {
		for (size_t j = 0; (symbol = sdtrace_frame_symbol(record->frames[i], j)); j++) {
			buffer_add_text(out, i || j ? "," : "");
			add_symbol(out, record->frames[i], symbol);
		}
	}
	buffer_add_text(out, record->stack_cut ? "],\"stack_cut\":true" : "]");
}

void json_add_record(struct buffer *out, const struct record *record)
{
	if (json_add_args(out, record))
		for (size_t i = 0; i < ARRAY_SIZE(flaw_lists); i++)
			add_flaw_list(out, &flaw_lists[i], record);
	if (record->frame_count || record->stack_cut)
		add_stack(out, record);
}

void json_add_summary(struct printer *printer, const struct summary *summary)
{
	struct buffer *out = printer->out;

	add_string_after(out, "\"backend\":", summary->backend);
	add_number_after(out, ",\"hits\":", summary->hits);
	add_number_after(out, ",\"lost\":", summary->lost);
	buffer_add_text(out,
			summary->lost_exact ? ",\"lost_exact\":true" : ",\"lost_exact\":false");
	add_number_after(out, ",\"filter_errors\":", summary->filter_errors);
	if (printer->options->mode == MODE_LATENCY) {
		add_number_after(out, ",\"unmatched\":", summary->unmatched);
		add_number_after(out, ",\"dropped\":", summary->dropped);
	}
	if (printer->options->mode == MODE_HIST)
		add_number_after(out, ",\"skipped\":", summary->skipped);
	add_number_after(out, ",\"sites\":{\"jump\":", summary->sites.jump);
	add_number_after(out, ",\"breakpoint\":", summary->sites.breakpoint);
	add_number_after(out, ",\"uprobe\":", summary->sites.uprobe);
	add_number_after(out, ",\"refused\":", summary->sites.refused);
	buffer_add_text(out, "}");
}
