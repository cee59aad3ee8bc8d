#include "jit/trampoline_record.h"

static void emit_land_faults(struct builder *b, unsigned int index)
{
	while (b->fault_count)
		emit_land(&b->e, b->faults[--b->fault_count]);
	emit_set_fault(b, index);
}

static size_t emit_skip_if_held(struct builder *b, unsigned int orders, uint64_t value)
{
	struct fetch constant = fetch_constant((int64_t)value);

	emit_fetch(b, &constant);
	return emit_skip_if_order(b, orders, false);
}

/* Replaces the last value by its state in the return table, and goes to `ask` if it has none. */
static void emit_look_up(struct builder *b)
{
	emit_argument(b, b->request->return_table);
	emit_routine(b, runtime_at_look_up_return);

	size_t known = emit_skip_if_routine(b, true);

	emit_jump(&b->e, b->ask);
	emit_land(&b->e, known);
}

/*
 * A jump that stays inside its function is a switch, whose caller needs no sites. The reader drops
 * its record, so the field may hold anything. This is flow_stays_inside() in machine code.
 */
static void emit_return_state(struct builder *b, const struct site_spec *site,
			      const struct fetch *key)
{
	const struct fetch *jump = site_jump_target(site);
	uint64_t bias = b->request->site - site->link_address;
	size_t inside[FLOW_MAX_PARTS], count = 0;

	if (jump) {
		emit_fetch(b, jump);
		emit_hold(b);

		size_t calls_itself = emit_skip_if_held(b, ORDER_EQUAL, bias + site->flow.function);

		for (; count < FLOW_MAX_PARTS && site->flow.parts[count].end; count++) {
			const struct code_range *part = &site->flow.parts[count];
			size_t below = emit_skip_if_held(b, ORDER_LESS, bias + part->start);

			inside[count] = emit_skip_if_held(b, ORDER_LESS, bias + part->end);
			emit_land(&b->e, below);
		}
		emit_land(&b->e, calls_itself);
	}
	emit_fetch(b, key);
	emit_look_up(b);
	while (count)
		emit_land(&b->e, inside[--count]);
}

static void emit_number(struct builder *b, const struct trampoline_probe *probe, unsigned int index)
{
	const struct field *field = &probe->plan->fields[index];

	if (field->is_return_key)
		emit_return_state(b, probe->site, &field->value);
	else
		emit_fetch(b, &field->value);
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
	emit_routine_or_fault(b, field->type == SDTRACE_TYPE_STRING ? runtime_at_copy_string
								    : runtime_at_copy_bytes);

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

static void emit_stack(struct builder *b, const struct stack_plan *plan)
{
	struct fetch thread_pointer = fetch_constant(0);
	struct fetch stack_pointer = fetch_register(unwind_machine.stack_pointer);

	thread_pointer.add_thread_pointer = can_read_thread_pointer();
	emit_registers(b, plan->register_count);
	emit_fetch(b, &stack_pointer);
	emit_word(b);
	emit_hold_constant(b, plan->size);
	emit_fetch(b, &thread_pointer);
	emit_argument(b, b->request->stack_start);
	emit_routine(b, runtime_at_copy_stack);
}

void emit_record(struct builder *b, const struct trampoline_probe *probe)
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
			emit_number(b, probe, i);
	}
	if (plan->stack.size)
		emit_stack(b, &plan->stack);
	if (!is_fixed)
		emit_record_end(b);
}
