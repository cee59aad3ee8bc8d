/* The part of a capture that fetches fields and writes a record, as plan/payload.h lays it out. */
#include "arch/builder.h"
#include "arch/unwind.h"

bool loads_from_stack_top(const struct fetch *fetch, size_t step)
{
	return step == 0 && fetch->base == unwind_machine.stack_pointer &&
	       fetch->index == FETCH_NO_REGISTER && !fetch->add_load_bias &&
	       !fetch->add_thread_pointer && fetch->offset >= -STACK_TOP_BYTES &&
	       fetch->offset < STACK_TOP_BYTES;
}

static void emit_land_faults(struct builder *b, unsigned int index)
{
	while (b->fault_count)
		emit_land(&b->e, b->faults[--b->fault_count]);
	emit_set_fault(b, index);
}

static void emit_number(struct builder *b, const struct field *field, unsigned int index)
{
	emit_fetch(b, &field->value);
	if (field->is_return_key)
		emit_look_up(b);
	if (b->fault_count) {
		size_t fetched = emit_jump_ahead(&b->e);

		emit_land_faults(b, index);
		emit_land(&b->e, fetched);
	}
	emit_word(b);
}

static void emit_data(struct builder *b, const struct field *field, unsigned int index)
{
	struct emitter *e = &b->e;
	size_t negative = 0;

	emit_hold_constant(b, b->request->string_size + 1);
	if (field->has_length) {
		emit_fetch(b, &field->length);
		if (field->length_signed)
			negative = emit_skip_if_negative(b, false);
		emit_hold_lesser(b);
	}
	emit_fetch(b, &field->value);
	emit_copy(b,
		  field->type == SDTRACE_TYPE_STRING ? resident_copy_string : resident_copy_bytes);

	size_t copied = emit_jump_ahead(e);

	emit_land_faults(b, index);
	if (negative) {
		size_t failed = emit_jump_ahead(e);

		emit_land(e, negative);
		emit_set_fault(b, PAYLOAD_NEGATIVE_LENGTH_SHIFT + index);
		emit_land(e, failed);
	}
	emit_word(b);
	emit_land(e, copied);
}

void emit_record(struct builder *b, const struct capture_probe *probe)
{
	const struct plan *plan = probe->plan;
	bool has_faults = payload_has_faults(plan), is_fixed = !has_faults && !plan->stack.size;
	size_t size = RECORD_SIZE + payload_max_size(plan, b->request->string_size);

	emit_record_start(b, probe->id, (uint32_t)size, has_faults, is_fixed);
	for (unsigned int i = 0; i < plan->field_count; i++) {
		if (plan->fields[i].unavailable)
			continue;
		if (field_is_data(&plan->fields[i]))
			emit_data(b, &plan->fields[i], i);
		else
			emit_number(b, &plan->fields[i], i);
	}
	if (plan->stack.size)
		emit_stack(b, &plan->stack);
	if (!is_fixed)
		emit_record_end(b);
}
