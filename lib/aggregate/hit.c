#include "aggregate/hit.h"

#include <math.h>

#include "base/shared.h"

#define TAG_UNAVAILABLE 0
#define TAG_TRUNCATED 0x80

const struct sdtrace_field *sdtrace_hit_field(const struct sdtrace_hit *hit, size_t index)
{
	return hit && index < hit->field_count ? &((const struct hit *)hit)->fields[index] : NULL;
}

const struct sdtrace_field *sdtrace_hit_find(const struct sdtrace_hit *hit, const char *name)
{
	const struct sdtrace_field *field;

	for (size_t i = 0; name && (field = sdtrace_hit_field(hit, i)); i++)
		if (strcmp(field->name, name) == 0)
			return field;
	return NULL;
}

const struct sdtrace_frame *sdtrace_hit_frame(const struct sdtrace_hit *hit, size_t index)
{
	return hit && index < hit->frame_count ? &((const struct hit *)hit)->frames[index]->public
					       : NULL;
}

/* ---- Comparing ---- */

static bool has_data(const struct sdtrace_field *field)
{
	return !field->error &&
	       (field->type == SDTRACE_TYPE_STRING || field->type == SDTRACE_TYPE_BYTES);
}

static size_t member_count(const struct sdtrace_field *field)
{
	return !field->error && field->type >= SDTRACE_TYPE_STRUCT ? field->size : 0;
}

static const struct sdtrace_field *members_of(const struct sdtrace_field *field)
{
	return (const void *)field->value.data;
}

/* Values that print alike get one tag, though sites may declare them differently. */
static uint8_t tag_of(const struct sdtrace_field *field)
{
	if (field->error)
		return TAG_UNAVAILABLE;
	if (field->type == SDTRACE_TYPE_SIGNED && field->value.i64 >= 0)
		return SDTRACE_TYPE_UNSIGNED;
	return (uint8_t)(field->type | (field->truncated ? TAG_TRUNCATED : 0));
}

static int compare_members(const struct sdtrace_field *a, const struct sdtrace_field *b)
{
	int order = 0;

	for (size_t i = 0; !order && i < a->size && i < b->size; i++)
		order = strcmp(members_of(a)[i].name, members_of(b)[i].name)
				?: sdtrace_field_compare(&members_of(a)[i], &members_of(b)[i]);
	return order ? order : COMPARE(a->size, b->size);
}

int sdtrace_field_compare(const struct sdtrace_field *a, const struct sdtrace_field *b)
{
	if (!a || !b)
		return COMPARE(a != NULL, b != NULL);

	uint8_t tag = tag_of(a);

	if (tag != tag_of(b) || tag == TAG_UNAVAILABLE)
		return COMPARE(tag, tag_of(b));
	if (has_data(a))
		return memcmp(a->value.data, b->value.data, MIN(a->size, b->size))
			       ?: COMPARE(a->size, b->size);
	if (a->type >= SDTRACE_TYPE_STRUCT)
		return compare_members(a, b);
	if (tag != SDTRACE_TYPE_FLOAT)
		return COMPARE(a->value.u64, b->value.u64);
	if (isnan(a->value.f64) || isnan(b->value.f64))
		return COMPARE(!isnan(b->value.f64), !isnan(a->value.f64));
	return COMPARE(a->value.f64, b->value.f64);
}

void field_add_to_key(struct key *key, const struct sdtrace_field *field)
{
	uint8_t tag = tag_of(field);

	key_add(key, &tag, sizeof(tag));
	if (tag == TAG_UNAVAILABLE)
		return;
	if (field->type < SDTRACE_TYPE_STRING) {
		bool is_nan = tag == SDTRACE_TYPE_FLOAT && isnan(field->value.f64);

		key_add_word(key, is_nan ? UINT64_MAX : field->value.u64);
		return;
	}
	key_add_word(key, field->size);
	if (has_data(field))
		key_add(key, field->value.data, field->size);
	for (size_t i = 0; i < member_count(field); i++) {
		key_add_text(key, members_of(field)[i].name);
		field_add_to_key(key, &members_of(field)[i]);
	}
}

/* ---- Copying ---- */

struct needs {
	size_t fields; /* members too */
	size_t text;
};

static void add_needs(struct needs *needs, const struct sdtrace_field *fields, size_t count)
{
	needs->fields += count;
	for (const struct sdtrace_field *field = fields; count; field++, count--) {
		if (field->error)
			needs->text += strlen(field->error) + 1;
		else if (has_data(field))
			needs->text += field->size + 1;
		else if (member_count(field))
			add_needs(needs, members_of(field), field->size);
	}
}

size_t hit_size(const struct hit *hit)
{
	struct needs needs = {0};

	add_needs(&needs, hit->fields, hit->public.field_count);
	return sizeof(*hit) + hit->public.frame_count * sizeof(frame_ref) +
	       needs.fields * sizeof(struct sdtrace_field) + needs.text;
}

/* What is still free in a copy. */
struct room {
	struct sdtrace_field *fields;
	char *text;
};

static const char *keep_text(struct room *room, const char *data, size_t size)
{
	const char *copy = room->text;

	room->text = mempcpy(room->text, data, size);
	*room->text++ = '\0';
	return copy;
}

static const struct sdtrace_field *keep_fields(struct room *room,
					       const struct sdtrace_field *fields, size_t count)
{
	struct sdtrace_field *copies = room->fields;

	room->fields += count;
	for (size_t i = 0; i < count; i++) {
		const struct sdtrace_field *field = &fields[i];

		copies[i] = *field;
		if (field->error)
			copies[i].error = keep_text(room, field->error, strlen(field->error));
		else if (has_data(field))
			copies[i].value.data = keep_text(room, field->value.data, field->size);
		else if (member_count(field))
			copies[i].value.data =
				(const char *)keep_fields(room, members_of(field), field->size);
	}
	return copies;
}

struct hit *hit_copy_to(void *space, const struct hit *hit)
{
	struct hit *copy = space;
	frame_ref *frames = (frame_ref *)(copy + 1);
	struct room room = {.fields = (struct sdtrace_field *)(frames + hit->public.frame_count)};
	struct needs needs = {0};

	add_needs(&needs, hit->fields, hit->public.field_count);
	room.text = (char *)(room.fields + needs.fields);
	for (size_t i = 0; i < hit->public.frame_count; i++)
		frames[i] = hit->frames[i];
	*copy = *hit;
	copy->frames = frames;
	copy->fields = keep_fields(&room, hit->fields, hit->public.field_count);
	return copy;
}

struct hit *hit_share(const struct hit *hit)
{
	void *space = shared_new(hit_size(hit));

	return space ? hit_copy_to(space, hit) : NULL;
}
