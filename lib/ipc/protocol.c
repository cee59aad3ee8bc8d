#include "ipc/protocol.h"

#include "base/cursor.h"

/* A struct is sent as it is, and then its strings. Its pointers only say which strings follow. */
static bool put_string(struct bytes *out, const char *string)
{
	return !string || bytes_append(out, string, strlen(string) + 1);
}

bool site_encode(struct bytes *out, const char *file, const struct site_spec *site)
{
	bool ok = put_string(out, file) && bytes_append(out, site, sizeof(*site)) &&
		  put_string(out, site->name) && put_string(out, site->function) &&
		  put_string(out, site->refusal) && put_string(out, site->note);

	for (size_t i = 0; ok && i < site->plan.field_count; i++) {
		const struct field *field = &site->plan.fields[i];

		ok = bytes_append(out, field, sizeof(*field)) && put_string(out, field->name) &&
		     put_string(out, field->unavailable);
	}
	return ok;
}

struct reading {
	struct cursor cursor;
	bool out_of_memory;
};

static char *get_string(struct reading *r, bool present)
{
	const char *text = present ? cursor_string(&r->cursor) : NULL;
	char *copy = text ? strdup(text) : NULL;

	r->out_of_memory |= text && !copy;
	return copy;
}

static void get_struct(struct reading *r, void *out, size_t size)
{
	const void *bytes = cursor_take(&r->cursor, size);

	if (bytes)
		memcpy(out, bytes, size);
	else
		memset(out, 0, size);
}

int site_decode(const void *data, size_t size, char **file, struct site_spec *out)
{
	struct reading r = {cursor_over(data, size, HOST_BIG_ENDIAN), false};

	*file = get_string(&r, true);
	get_struct(&r, out, sizeof(*out));
	out->name = get_string(&r, true);
	out->function = get_string(&r, out->function);
	out->refusal = get_string(&r, out->refusal);
	out->note = get_string(&r, out->note);

	size_t count = MIN(out->plan.field_count, PLAN_MAX_FIELDS);

	out->plan.fields = count ? calloc(count, sizeof(struct field)) : NULL;
	out->plan.field_count = 0;
	r.out_of_memory |= count && !out->plan.fields;
	while (out->plan.fields && out->plan.field_count < count) {
		struct field *field = &out->plan.fields[out->plan.field_count++];

		get_struct(&r, field, sizeof(*field));
		field->name = get_string(&r, true);
		field->unavailable = get_string(&r, field->unavailable);
	}
	if (!r.cursor.failed && !r.out_of_memory)
		return 0;
	free(take_pointer(*file));
	site_free(out);
	return r.out_of_memory ? -ENOMEM : -EPROTO;
}
