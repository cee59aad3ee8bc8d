#include "fuzz/fuzz.h"
#include "arch/register_names.h"
#include "elf/open.h"

#include <string.h>

char *fuzz_copy(const void *data, size_t size, bool terminated)
{
	char *copy = calloc(MAX(size + terminated, 1), 1);

	INVARIANT(copy);
	if (size)
		memcpy(copy, data, size);
	return copy;
}

struct object *fuzz_sample(void)
{
	static struct object *sample;

	INVARIANT(sample || object_open(FUZZ_SAMPLE, &sample, NULL) == 0);
	return sample;
}

void check_error(int result, const struct error *err)
{
	INVARIANT(result < 0 && err->code == -result);
	INVARIANT(err->text[0] && memchr(err->text, 0, sizeof(err->text)));
}

static bool is_width(size_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

void check_fetch(const struct fetch *fetch, const struct dialect *dialect)
{
	INVARIANT(fetch->base == FETCH_NO_REGISTER || dialect_has_register(dialect, fetch->base));
	INVARIANT(fetch->index == FETCH_NO_REGISTER || dialect_has_register(dialect, fetch->index));
	INVARIANT(__builtin_popcount(fetch->scale) == 1);
	INVARIANT(fetch->step_count <= FETCH_MAX_STEPS);
	for (size_t i = 0; i < fetch->step_count; i++) {
		const struct fetch_step *step = &fetch->steps[i];

		if (step->op == FETCH_SHIFT_RIGHT)
			INVARIANT(step->amount >= 0 && step->amount < 64);
		else if (step->op != FETCH_ADD)
			INVARIANT(is_width(step->size));
	}
}

static void check_field(const struct field *field, const struct dialect *dialect)
{
	INVARIANT(field->name && (field->name[0] || field->is_own));
	if (field->unavailable) {
		INVARIANT(field->unavailable[0]);
		return;
	}
	INVARIANT(field->type >= SDTRACE_TYPE_SIGNED && field->type <= SDTRACE_TYPE_BYTES);
	INVARIANT(field_is_data(field) || is_width(field->size));
	INVARIANT(field->type != SDTRACE_TYPE_BYTES || field->has_length);
	check_fetch(&field->value, dialect);
	if (field->has_length)
		check_fetch(&field->length, dialect);
}

void check_site(const struct site_spec *site, const struct object *object)
{
	const struct plan *plan = &site->plan;
	uint64_t file_offset;

	INVARIANT(site->name && site->name[0]);
	if (site->refusal) {
		INVARIANT(site->refusal[0]);
		return;
	}
	INVARIANT(object_file_offset(object, site->link_address, &file_offset));
	INVARIANT(file_offset == site->file_offset);
	INVARIANT(object_segment_at(object, site->link_address)->executable);
	INVARIANT(plan->field_count <= PLAN_MAX_FIELDS);
	INVARIANT((size_t)plan->filter_count + site->flow.own_fields <= plan->field_count);
	INVARIANT((size_t)plan->filter_start + plan->filter_count <= plan->field_count);
	for (size_t i = 0; i < plan->field_count; i++)
		check_field(&plan->fields[i], object_facts(object)->dialect);
}
