/* What a hit says, in a form that can be kept: the library's own structs must not be copied. */
#pragma once

#include "tool.h"

struct value {
	const char *name;
	const char *error; /* why there is no value, or NULL */
	enum sdtrace_type type;
	bool truncated;
	size_t size;
	union {
		int64_t i64;
		uint64_t u64;
		double f64;
		const char *data;
	};
};

static inline bool value_has_data(const struct value *value)
{
	return !value->error &&
	       (value->type == SDTRACE_TYPE_STRING || value->type == SDTRACE_TYPE_BYTES);
}

struct record {
	const char *probe; /* what was hit; lives as long as the tracer */
	size_t index;	   /* of the PROBE argument */
	struct value *values;
	size_t value_count;
	size_t capacity;
};

/* Replaces the record's values with the hit's fields. Their strings are lent with the event. */
void record_read_values(struct record *record, const struct sdtrace_event *event);
