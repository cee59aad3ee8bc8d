/* One view of whatever has fields and a stack: an event, an end of a span, or a row's key. */
#pragma once

#include "sdt-trace/tracing/probes.h"

/* All zeroes has no fields and no stack. It lasts as long as what it shows. */
struct record {
	const char *probe;     /* what was hit; lives as long as the tracer */
	const char *end_probe; /* what ended the span, unless that is the call's own return */
	size_t index;	       /* of the PROBE argument */
	size_t field_count;
	size_t frame_count;
	bool stack_cut;

	/* One of these has the fields. */
	const struct sdtrace_event *event;
	const struct sdtrace_hit *hit;
	const struct sdtrace_field *only_field;
};

static inline struct record record_of_event(const struct sdtrace_event *event)
{
	return (struct record){.probe = event->site->name,
			       .index = probe_index(event->user),
			       .field_count = event->field_count,
			       .frame_count = event->frame_count,
			       .stack_cut = event->stack_cut,
			       .event = event};
}

/* `hit` may be NULL. */
static inline struct record record_of_hit(const struct sdtrace_hit *hit)
{
	if (!hit)
		return (struct record){0};
	return (struct record){.probe = hit->name,
			       .index = probe_index(hit->user),
			       .field_count = hit->field_count,
			       .frame_count = hit->frame_count,
			       .stack_cut = hit->stack_cut,
			       .hit = hit};
}

static inline struct record record_of_row(const struct sdtrace_row *row)
{
	struct record record = record_of_hit(row->key);

	record.end_probe = row->end_name;
	return record;
}

/* The start of a span that has ended, with no stack: a slow span's is that of its end. */
static inline struct record record_of_span(const struct sdtrace_span *span)
{
	const struct probe *end = span->end ? span->end->user : NULL;
	struct record record = record_of_hit(span->start);

	record.end_probe = !end || end->implied ? NULL : span->end->name;
	record.frame_count = 0;
	record.stack_cut = false;
	return record;
}

static inline const struct sdtrace_field *record_field(const struct record *record, size_t index)
{
	if (record->event)
		return sdtrace_event_field(record->event, index);
	return record->hit ? sdtrace_hit_field(record->hit, index) : record->only_field;
}

static inline const struct sdtrace_frame *record_frame(const struct record *record, size_t index)
{
	return record->event ? sdtrace_event_frame(record->event, index)
			     : sdtrace_hit_frame(record->hit, index);
}

static inline bool field_has_members(const struct sdtrace_field *field)
{
	return !field->error &&
	       (field->type == SDTRACE_TYPE_STRUCT || field->type == SDTRACE_TYPE_ARRAY);
}

/* "malloc" for a site named "uprobe:malloc" or "uretprobe:malloc". */
static inline const char *function_of(const struct sdtrace_site *site)
{
	return strchr(site->name, ':') + 1;
}
