#include "sdt-trace/tables/record.h"

#include <math.h>

#include "common/put.h"

static void read_value(struct value *value, const struct sdtrace_field *field)
{
	value->name = field->name;
	value->error = field->error;
	value->type = field->type;
	value->truncated = field->truncated;
	value->size = field->size;
	value->label = field->label;
	memcpy(&value->u64, &field->value, sizeof(value->u64));
}

/* Counts the members of members too. */
static size_t count_field_members(const struct sdtrace_field *field)
{
	const struct sdtrace_field *member;
	size_t count = 0;

	for (size_t i = 0; (member = sdtrace_field_member(field, i)); i++)
		count += 1 + count_field_members(member);
	return count;
}

/* Puts the members at `space`, and returns where the free space then starts. */
static struct value *read_members(struct value *value, const struct sdtrace_field *field,
				  struct value *space)
{
	if (!value_has_members(value))
		return space;
	value->members = space;
	space += value->size;
	for (size_t i = 0; i < value->size; i++) {
		const struct sdtrace_field *member = sdtrace_field_member(field, i);

		read_value(&value->members[i], member);
		space = read_members(&value->members[i], member, space);
	}
	return space;
}

static void reserve_values(struct record *record, size_t count)
{
	if (count > record->capacity) {
		record->capacity = count;
		record->values = resize(record->values, count, sizeof(*record->values));
	}
}

void record_read_values(struct record *record, const struct sdtrace_event *event)
{
	size_t count = event->field_count, member_count = 0;

	reserve_values(record, count);
	record->value_count = count;
	for (size_t i = 0; i < count; i++) {
		const struct sdtrace_field *field = sdtrace_event_field(event, i);

		read_value(&record->values[i], field);
		if (value_has_members(&record->values[i]))
			member_count += count_field_members(field);
	}
	if (!member_count)
		return;
	reserve_values(record, count + member_count);

	struct value *space = record->values + count;

	for (size_t i = 0; i < count; i++)
		space = read_members(&record->values[i], sdtrace_event_field(event, i), space);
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

static int compare_members(const struct value *a, const struct value *b)
{
	int order = 0;

	for (size_t i = 0; !order && i < a->size && i < b->size; i++)
		order = strcmp(a->members[i].name, b->members[i].name)
				?: value_compare(&a->members[i], &b->members[i]);
	return order ? order : COMPARE(a->size, b->size);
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
	if (value_has_members(a))
		return compare_members(a, b);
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
	} else if (value_has_members(value)) {
		buffer_add(key, &value->size, sizeof(value->size));
		for (size_t i = 0; i < value->size; i++) {
			buffer_add(key, value->members[i].name, strlen(value->members[i].name) + 1);
			value_add_to_key(key, &value->members[i]);
		}
	} else if (tag != TAG_UNAVAILABLE && !(tag == SDTRACE_TYPE_FLOAT && isnan(value->f64))) {
		buffer_add(key, &value->u64, sizeof(value->u64));
	} else {
		buffer_add(key, &(double){NAN}, sizeof(double));
	}
}

static size_t size_of_values(const struct value *values, size_t count)
{
	size_t size = count * sizeof(*values);

	for (size_t i = 0; i < count; i++) {
		const struct value *value = &values[i];

		size += strlen(value->name) + 1;
		if (value_has_data(value))
			size += value->size;
		else if (value_has_members(value))
			size += size_of_values(value->members, value->size);
		else if (value->error)
			size += strlen(value->error) + 1;
	}
	return size;
}

size_t record_size(const struct record *record)
{
	return sizeof(*record) + record->frame_count * sizeof(frame_ref) +
	       size_of_values(record->values, record->value_count);
}

static size_t count_members(const struct value *values, size_t count)
{
	size_t total = 0;

	for (size_t i = 0; i < count; i++)
		if (value_has_members(&values[i]))
			total += values[i].size + count_members(values[i].members, values[i].size);
	return total;
}

/* What is still free in a copy. */
struct room {
	struct value *values;
	char *text;
};

static const char *keep(struct room *room, const char *data, size_t size)
{
	const char *copy = room->text;

	room->text = put_bytes(room->text, data, size);
	return copy;
}

static struct value *keep_values(struct room *room, const struct value *values, size_t count)
{
	struct value *copies = room->values;

	room->values += count;
	for (size_t i = 0; i < count; i++) {
		struct value *value = &copies[i];

		*value = values[i];
		value->name = keep(room, value->name, strlen(value->name) + 1);
		if (value_has_data(value))
			value->data = keep(room, value->data, value->size);
		else if (value_has_members(value))
			value->members = keep_values(room, value->members, value->size);
		else if (value->error)
			value->error = keep(room, value->error, strlen(value->error) + 1);
	}
	return copies;
}

struct record *record_copy_to(void *space, const struct record *record)
{
	struct record *copy = space;
	size_t count = record->value_count + count_members(record->values, record->value_count);

	*copy = *record;
	copy->capacity = 0;
	copy->frames = (frame_ref *)(copy + 1);
	for (size_t i = 0; i < record->frame_count; i++)
		copy->frames[i] = record->frames[i];

	struct room room = {.values = (struct value *)(copy->frames + record->frame_count)};

	room.text = (char *)(room.values + count);
	copy->values = keep_values(&room, record->values, record->value_count);
	return copy;
}

struct record *record_copy(const struct record *record)
{
	return record_copy_to(allocate(1, record_size(record)), record);
}
