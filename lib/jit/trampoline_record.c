#include "jit/trampoline_record.h"

#include "jit/trampoline_span.h"
#include "jit/trampoline_value.h"

static void begin_probe(struct builder *b, unsigned int number, bool is_early)
{
	b->program = plan_program(b->request->probes[number].plan);
	b->is_early = is_early;
}

/* All the failures of the last value come here alike. */
static void land_faults(struct builder *b)
{
	if (b->page_checks.count) {
		size_t past = emit_jump_ahead(&b->e);

		emit_page_checks(b);
		emit_land(&b->e, past);
	}
	for (size_t fault = 0; fault < FAULT_COUNT; fault++) {
		label_place(b, b->on_fault[fault]);
		b->on_fault[fault] = 0;
	}
}

/* A hit whose filter fails is recorded, for the reader to judge or to count. */
void emit_filter(struct builder *b, unsigned int number)
{
	jump_label rejected = label_new(b);

	begin_probe(b, number, true);
	emit_branch(b, b->program->counts.filter, 0, false, rejected);
	emit_mark(b, MARK_OF_ACCEPTED + number);

	size_t accepted = emit_jump_ahead(&b->e);

	emit_page_checks(b);
	label_place(b, rejected);
	emit_drop(b, number);
	emit_land(&b->e, accepted);
	land_faults(b);
}

static bool may_have_failed(const struct builder *b)
{
	for (size_t fault = 0; fault < FAULT_COUNT; fault++)
		if (b->on_fault[fault])
			return true;
	return b->page_checks.count;
}

/* Records a failure in place of the last value, whose own code ends by recording it. */
static void emit_failures(struct builder *b, unsigned int index)
{
	size_t done = emit_jump_ahead(&b->e);
	jump_label failed = 0;

	emit_page_checks(b);
	for (size_t fault = 0; fault < FAULT_COUNT; fault++) {
		if (!b->on_fault[fault])
			continue;
		if (failed)
			label_take(b, failed, emit_jump_ahead(&b->e));
		else
			failed = label_new(b);
		label_place(b, b->on_fault[fault]);
		b->on_fault[fault] = 0;
		emit_word(b);
		emit_number(b, fault);
	}
	label_place(b, failed);
	emit_word(b);
	emit_set_fault(b, index);
	emit_land(&b->e, done);
}

static void emit_capture(struct builder *b, unsigned int number, unsigned int index)
{
	ir_ref ref = b->program->captures[index];
	size_t accepted = 0;

	if (b->program->code.nodes[ref].traits & TRAIT_TEXT) {
		emit_text(b, ref);
		return;
	}
	/* A filter that has said yes already is not run twice. */
	if (ref == b->program->counts.filter && probe_is_filtered(b->request, number)) {
		emit_number(b, 1);
		accepted = emit_skip_if_marked(b, MARK_OF_ACCEPTED + number);
	}
	emit_value(b, ref, 0);
	if (accepted)
		emit_land(&b->e, accepted);
	emit_word(b);
}

static void emit_stack(struct builder *b, const struct stack_plan *plan)
{
	emit_registers(b, plan->register_count);
	emit_site_register(b, unwind_machine.stack_pointer);
	emit_word(b);
	emit_hold_constant(b, plan->size);
	emit_thread_pointer_or_zero(b);
	emit_argument(b, b->request->stack_start);
	emit_routine(b, runtime_at_copy_stack);
}

/* This is what the skip leads to, in place of the copy just before. */
static void emit_spared_stack(struct builder *b, size_t skip)
{
	size_t past = emit_jump_ahead(&b->e);

	emit_land(&b->e, skip);
	emit_number(b, STACK_SPARED);
	emit_word(b);
	emit_land(&b->e, past);
}

static bool captures_text(const struct site_program *program)
{
	for (size_t i = 0; i < program->counts.captures; i++)
		if (program->code.nodes[program->captures[i]].traits & TRAIT_TEXT)
			return true;
	return false;
}

void emit_record(struct builder *b, unsigned int number)
{
	const struct trampoline_probe *probe = &b->request->probes[number];
	const struct plan *plan = probe->plan;
	const struct site_program *program = plan_program(plan);
	size_t fault_words = payload_fault_words(program);
	size_t size = RECORD_SIZE + payload_least_size(program);
	bool is_fixed = !captures_text(program) && !plan->stack.size && !probe->span_rule;

	begin_probe(b, number, false);
	emit_record_start(b, probe->id, (uint32_t)size, fault_words, is_fixed);
	for (unsigned int i = 0; i < program->counts.captures; i++) {
		emit_capture(b, number, i);
		if (may_have_failed(b))
			emit_failures(b, i);
	}

	size_t quick = probe->span_rule ? emit_span_step(b, number) : 0;

	if (plan->stack.size)
		emit_stack(b, &plan->stack);
	if (quick)
		emit_spared_stack(b, quick);
	if (!is_fixed)
		emit_record_end(b);
}

void emit_release(struct builder *b, unsigned int number)
{
	begin_probe(b, number, false);
	for (size_t i = 0; i < b->program->counts.captures; i++) {
		const struct ir_node *node = &b->program->code.nodes[b->program->captures[i]];

		if (node->op != IR_ENTRY || !node->operands[1])
			continue;
		emit_value(b, node->operands[1], 0);
		emit_argument(b, b->request->saved_table);
		emit_routine(b, runtime_at_release_saved);
		land_faults(b);
	}
}
