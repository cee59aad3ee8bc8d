#include "record.h"

#include <string.h>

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
