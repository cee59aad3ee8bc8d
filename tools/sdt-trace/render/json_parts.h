/* The pieces of JSON output. Those of a hit take no printf and no allocation. */
#pragma once

#include "sdt-trace/render/format.h"

void json_add_string(struct buffer *out, const char *text, size_t size);

/* `before` is all that leads up to the value. */
static inline void add_number_after(struct buffer *out, const char *before, uint64_t value)
{
	buffer_add_text(out, before);
	buffer_add_unsigned(out, value);
}

static inline void add_string_after(struct buffer *out, const char *before, const char *text)
{
	buffer_add_text(out, before);
	json_add_string(out, text, strlen(text));
}

/* Adds ,"args":{...}. Returns whether a value is unavailable, cut or not UTF-8. */
bool json_add_args(struct buffer *out, const struct record *record);

/*
 * Adds "args", then the keys that list the values that are unavailable, cut or not UTF-8, and then
 * the stack.
 */
void json_add_record(struct buffer *out, const struct record *record);

/* The same for the end of a span, whose keys start with "end_", but for the stack. */
void json_add_end(struct buffer *out, const struct record *end);

/* The keys that say how much a table lacks, if it lacks anything. */
void json_add_gaps(struct buffer *out, const struct sdtrace_totals *totals);

static inline void json_add_sampling(struct printer *printer)
{
	if (printer->options->sample)
		add_number_after(printer->out, ",\"sample\":", printer->options->sample);
}

/* The summary's keys, without braces. */
void json_add_summary(struct printer *printer, const struct summary *summary);
