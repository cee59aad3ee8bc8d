/* What a hit says, in a form that can be kept: the library's own structs must not be copied. */
#pragma once

#include "sdt-trace/support/buffer.h"

struct value {
	const char *name;
	const char *error; /* why there is no value, or NULL */
	enum sdtrace_type type;
	bool truncated;
	size_t size;	   /* in bytes, or in members */
	const char *label; /* an enum's name for the value, or NULL; lives as long as the tracer */
	union {
		int64_t i64;
		uint64_t u64;
		double f64;
		const char *data;
		struct value *members; /* they lie in the same allocation as the record's values */
	};
};

static inline bool value_has_data(const struct value *value)
{
	return !value->error &&
	       (value->type == SDTRACE_TYPE_STRING || value->type == SDTRACE_TYPE_BYTES);
}

static inline bool value_has_members(const struct value *value)
{
	return !value->error &&
	       (value->type == SDTRACE_TYPE_STRUCT || value->type == SDTRACE_TYPE_ARRAY);
}

#define TAG_UNAVAILABLE 0
#define TAG_TRUNCATED 0x80

/* Values that print alike get one tag, though sites may declare them differently. */
static inline uint8_t value_tag(const struct value *value)
{
	if (value->error)
		return TAG_UNAVAILABLE;
	if (value->type == SDTRACE_TYPE_SIGNED && value->i64 >= 0)
		return SDTRACE_TYPE_UNSIGNED;
	return (uint8_t)(value->type | (value->truncated ? TAG_TRUNCATED : 0));
}

int value_compare(const struct value *a, const struct value *b);

/* Adds bytes that are equal for values that print alike in JSON. */
void value_add_to_key(struct buffer *key, const struct value *value);

typedef const struct sdtrace_frame *frame_ref;

struct record {
	const char *probe;     /* what was hit; lives as long as the tracer */
	const char *end_probe; /* what ended the span, in a row of --latency A B; else NULL */
	size_t index;	       /* of the PROBE argument */
	struct value *values;
	size_t value_count;
	size_t capacity;
	frame_ref *frames; /* innermost first; they live as long as the tracer */
	size_t frame_count;
	bool stack_cut;
};

/* Replaces the record's values with the hit's fields. Their strings are lent with the event. */
void record_read_values(struct record *record, const struct sdtrace_event *event);

/* Replaces the record's frames with the hit's. `frames` must have room for SDTRACE_FRAMES_MAX. */
void record_read_stack(struct record *record, const struct sdtrace_event *event);

/* Returns NULL if the record has no value of that name. */
const struct value *record_find(const struct record *record, const char *name);

/* A copy in one allocation of record_size() bytes, which holds all that it was lent. */
struct record *record_copy(const struct record *record);
size_t record_size(const struct record *record);

/* Makes such a copy in record_size() bytes at `space`. */
struct record *record_copy_to(void *space, const struct record *record);
