#include "sdt-trace/tables/record.h"

#include <math.h>

#include "common/put.h"

void record_read_values(struct record *record, const struct sdtrace_event *event)
{
	if (event->field_count > record->capacity) {
		record->capacity = event->field_count;
		record->values = resize(record->values, record->capacity, sizeof(*record->values));
	}
	record->value_count = event->field_count;
	for (size_t i = 0; i < event->field_count; i++) {
		const struct sdtrace_field *field = sdtrace_event_field(event, i);
		struct value *value = &record->values[i];

		value->name = field->name;
		value->error = field->error;
		value->type = field->type;
		value->truncated = field->truncated;
		value->size = field->size;
		memcpy(&value->u64, &field->value, sizeof(value->u64));
	}
}

void record_read_stack(struct record *record, const struct sdtrace_event *event)
{
	record->stack_cut = event->stack_cut;
	record->frame_count = event->frame_count;
	for (size_t i = 0; i < event->frame_count; i++)
		record->frames[i] = sdtrace_event_frame(event, i);
}

const struct value *record_find(const struct record *record, const char *name)
{
	for (size_t i = 0; i < record->value_count; i++)
		if (!strcmp(record->values[i].name, name))
			return &record->values[i];
	return NULL;
}

int value_compare(const struct value *a, const struct value *b)
{
	uint8_t tag = value_tag(a);

	if (tag != value_tag(b) || tag == TAG_UNAVAILABLE)
		return COMPARE(tag, value_tag(b));
	if (value_has_data(a)) {
		int order = memcmp(a->data, b->data, a->size < b->size ? a->size : b->size);

		return order ? order : COMPARE(a->size, b->size);
	}
	if (tag != SDTRACE_TYPE_FLOAT)
		return COMPARE(a->u64, b->u64);
	if (isnan(a->f64) || isnan(b->f64))
		return COMPARE(!isnan(b->f64), !isnan(a->f64));
	return COMPARE(a->f64, b->f64);
}

void value_add_to_key(struct buffer *key, const struct value *value)
{
	uint8_t tag = value_tag(value);

	buffer_add(key, &tag, sizeof(tag));
	if (value_has_data(value)) {
		buffer_add(key, &value->size, sizeof(value->size));
		buffer_add(key, value->data, value->size);
	} else if (tag != TAG_UNAVAILABLE && !(tag == SDTRACE_TYPE_FLOAT && isnan(value->f64))) {
		buffer_add(key, &value->u64, sizeof(value->u64));
	} else {
		buffer_add(key, &(double){NAN}, sizeof(double));
	}
}

size_t record_size(const struct record *record)
{
	size_t size = sizeof(*record) + record->value_count * sizeof(struct value) +
		      record->frame_count * sizeof(frame_ref);

	for (size_t i = 0; i < record->value_count; i++) {
		const struct value *value = &record->values[i];

		size += strlen(value->name) + 1;
		size += value->error ? strlen(value->error) + 1 : 0;
		size += value_has_data(value) ? value->size : 0;
	}
	return size;
}

static const char *keep(char **space, const char *data, size_t size)
{
	const char *copy = *space;

	*space = put_bytes(*space, data, size);
	return copy;
}

struct record *record_copy_to(void *space, const struct record *record)
{
	struct record *copy = space;

	*copy = *record;
	copy->capacity = 0;
	copy->values = (struct value *)(copy + 1);
	copy->frames = (frame_ref *)(copy->values + record->value_count);

	char *rest = (char *)(copy->frames + record->frame_count);

	for (size_t i = 0; i < record->frame_count; i++)
		copy->frames[i] = record->frames[i];
	for (size_t i = 0; i < record->value_count; i++) {
		struct value *value = &copy->values[i];

		*value = record->values[i];
		value->name = keep(&rest, value->name, strlen(value->name) + 1);
		if (value_has_data(value))
			value->data = keep(&rest, value->data, value->size);
		if (value->error)
			value->error = keep(&rest, value->error, strlen(value->error) + 1);
	}
	return copy;
}

struct record *record_copy(const struct record *record)
{
	return record_copy_to(allocate(1, record_size(record)), record);
}
