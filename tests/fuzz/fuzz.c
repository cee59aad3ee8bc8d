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

static void check_node(const struct ir_node *node, ir_ref ref, const struct dialect *dialect)
{
	for (size_t i = 0; i < ARRAY_SIZE(node->operands); i++)
		INVARIANT(node->operands[i] < ref);
	INVARIANT(node->weight <= IR_MAX_WEIGHT);
	INVARIANT(node->op != IR_REGISTER || dialect_has_register(dialect, node->number));
	INVARIANT((node->op != IR_LOAD && node->op != IR_EXTEND) || is_width(node->size));
	INVARIANT(node->op != IR_TEXT || node->ends_at_nul || node->operands[1]);
}

static void check_field(const struct site_program *program, const struct field *field)
{
	const char *unavailable = field_unavailable(program, field);

	INVARIANT(field_name(program, field)[0] || field->role != FIELD_SHOWN);
	INVARIANT(field->first_member + field->member_count <= program->counts.fields);
	if (unavailable || field->role == FIELD_ENTRY_VALUE) {
		INVARIANT(!unavailable || unavailable[0]);
		return;
	}
	INVARIANT(field->type >= SDTRACE_TYPE_SIGNED && field->type <= SDTRACE_TYPE_ARRAY);
	INVARIANT(!field->value == (field->type >= SDTRACE_TYPE_STRUCT));
	INVARIANT(field->type >= SDTRACE_TYPE_STRING || is_width(field->size));
	INVARIANT(field_is_data(field) ==
		  !!(program->code.nodes[field->value].traits & TRAIT_TEXT));
}

void check_site(const struct site_spec *site, const struct object *object)
{
	const struct site_program *program = plan_program(&site->plan);
	uint64_t file_offset;

	INVARIANT(site->name && site->name[0]);
	if (site->refusal) {
		INVARIANT(site->refusal[0]);
		return;
	}
	INVARIANT(object_file_offset(object, site->link_address, &file_offset));
	INVARIANT(file_offset == site->file_offset);
	INVARIANT(object_segment_at(object, site->link_address)->executable);
	INVARIANT(program->counts.shown + site->flow.own_fields <= PLAN_MAX_FIELDS);
	INVARIANT(program->counts.fields <= PLAN_MAX_VALUES);
	for (size_t i = 1; i < program->counts.nodes; i++)
		check_node(&program->code.nodes[i], (ir_ref)i, object_facts(object)->dialect);
	for (size_t i = 0; i < program->counts.fields; i++)
		check_field(program, &program->fields[i]);
}
