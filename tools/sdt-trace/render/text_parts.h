/* The pieces of text output. Whatever comes from a target is escaped. */
#pragma once

#include "sdt-trace/render/printer.h"

#define GAP 2
#define DURATION_WIDTH 8

enum colour {
	PLAIN,
	BOLD,
	FAINT,
	GREEN,
	YELLOW,
	CYAN,
};

/* Decides on colour and on the characters of bars. */
void text_choose_style(struct printer *printer, int fd);

void text_paint(struct printer *printer, enum colour colour);
void text_add_painted(struct printer *printer, enum colour colour, const char *text);

void text_add_spaces(struct buffer *out, size_t count);
void text_add_padding(struct buffer *out, size_t used, size_t width);
void text_add_aligned(struct buffer *out, uint64_t value, size_t width);
void text_add_right(struct buffer *out, const char *text, size_t width);
void text_add_escaped(struct buffer *out, const char *text, size_t size);
size_t digits_of(uint64_t value);

static inline void text_widen(size_t *width, size_t needed)
{
	if (needed > *width)
		*width = needed;
}

/* These add NAME=VALUE: for one value, or for all of a record with `separator` between them. */
void text_add_value(struct buffer *out, const struct sdtrace_field *field);
void text_add_values(struct buffer *out, const struct record *record, const char *separator);

/* Adds the fields of a span's end that its start did not have, with `lead` before the first. */
void text_add_result(struct buffer *out, const struct sdtrace_span *span, const char *lead,
		     const char *separator);

static inline const char *text_arrow(const struct printer *printer)
{
	return printer->unicode ? " → " : " -> ";
}

/* The record's probe, or both ends of its spans. It lasts until the next call. */
const char *text_name_of(struct printer *printer, const struct record *record);

/* With --sample, a line that says so. */
void text_add_sampling(struct printer *printer);

/* Ends a header with the PROBE and FIELDS columns. */
void text_end_header(struct printer *printer);

/* Moves from the end of a name to the FIELDS column, which widens for a file that came later. */
void text_end_name(struct printer *printer, size_t width);

/* The TIME, PID and TID columns. */
#define TEXT_ORIGIN_HEADER "       TIME      PID      TID  "
void text_add_origin(struct printer *printer, uint64_t time, pid_t pid, pid_t tid,
		     uint64_t goroutine);

/* Gives a name such as "(fork)" and its one value, or NULL for an event that has no line. */
const char *text_remark(const struct sdtrace_event *event, struct sdtrace_field *field);

/* A line for each function, innermost first. */
void text_add_stack(struct printer *printer, const struct record *record, size_t indent);
