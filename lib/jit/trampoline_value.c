#include "jit/trampoline_value.h"

#include "runtime/saved_table.h"
#include "runtime/texts.h"

#define ALL_ORDERS (ORDER_LESS | ORDER_EQUAL | ORDER_GREATER)

/* No operation needs more code than this, besides a literal's own bytes. */
#define CODE_PER_NODE 256

/* A thread's name takes this many slots, and so does a text that waits for another. */
#define TEXT_SLOTS 2

/* NOLINTBEGIN(misc-no-recursion): a value is no deeper than its weight. */

/* ---- What a value needs ---- */

static const struct ir_node *node_at(const struct site_program *program, ir_ref ref)
{
	return &program->code.nodes[ref];
}

/* Whether the value's code leaves the held value alone. */
static bool is_simple(const struct site_program *program, ir_ref ref)
{
	uint64_t offset;
	const struct ir_node *node =
		node_at(program, site_program_without_offset(program, ref, &offset));

	if (node->op == IR_LOAD || node->op == IR_EXTEND)
		return is_simple(program, node->operands[0]);
	return node->op == IR_CONSTANT || node->op == IR_REGISTER ||
	       (node->op == IR_CONTEXT && node->context <= CONTEXT_THREAD_POINTER);
}

static bool pair_takes_slot(const struct site_program *program, ir_ref first, ir_ref second)
{
	return node_at(program, first)->op != IR_CONSTANT && !is_simple(program, second);
}

static size_t slots_of(const struct site_program *program, ir_ref ref)
{
	const struct ir_node *node = node_at(program, ref);

	if (!ref || ir_is_host_operation(node) || is_simple(program, ref))
		return 0;
	if (node->op == IR_CONTEXT)
		return node->context == CONTEXT_COMM || node->context == CONTEXT_CPU ? TEXT_SLOTS
										     : 0;

	size_t a = node->op == IR_ENTRY ? 0 : slots_of(program, node->operands[0]);
	size_t b = slots_of(program, node->operands[1]);

	if (node->op == IR_SELECT || node->op == IR_ENTRY || !node->operands[1]) {
		size_t c = slots_of(program, node->operands[2]);

		return MAX(MAX(a, b), c);
	}
	if (node->op == IR_MATCH)
		return a + TEXT_SLOTS + b;
	if (node->op == IR_TEXT)
		return MAX(b, a + !is_simple(program, node->operands[0]));
	return MAX(a, b + pair_takes_slot(program, node->operands[0], node->operands[1]));
}

size_t values_slots(const struct site_program *program)
{
	size_t most = slots_of(program, program->counts.filter);

	for (size_t i = 0; i < program->counts.captures; i++) {
		size_t slots = slots_of(program, program->captures[i]);

		most = MAX(most, slots);
	}
	return most;
}

static bool add_code_size(void *size, const struct site_program *program, ir_ref ref)
{
	const struct ir_node *node = node_at(program, ref);

	*(size_t *)size += CODE_PER_NODE + (node->op == IR_LITERAL ? ir_literal_size(node) : 0);
	return true;
}

/* A key is used twice: to find a saved value, and to let go of it. */
size_t values_code_size(const struct site_program *program)
{
	size_t size = 0;

	site_program_visit(program, program->counts.filter, add_code_size, &size);
	site_program_visit_captures(program, add_code_size, &size);
	return 2 * size;
}

static bool can_emit(void *context, const struct site_program *program, ir_ref ref)
{
	const struct ir_node *node = node_at(program, ref);

	(void)context;
	if (node->op == IR_REGISTER)
		return can_fetch_register((uint16_t)node->number);
	return node->op != IR_CONTEXT || can_read_thread_pointer() ||
	       (node->context != CONTEXT_THREAD_POINTER && node->context != CONTEXT_ERRNO);
}

bool values_can_be_emitted(const struct site_program *program)
{
	return site_program_visit_captures(program, can_emit, NULL);
}

/* ---- Failures ---- */

static void fail_by(struct builder *b, enum fault fault, size_t skip)
{
	if (!b->on_fault[fault])
		b->on_fault[fault] = label_new(b);
	label_take(b, b->on_fault[fault], skip);
}

static void emit_routine_or_fail(struct builder *b, uint32_t routine, enum fault fault)
{
	emit_routine(b, routine);
	fail_by(b, fault, emit_skip_if_routine(b, false));
}

/* Returns the first of them. */
static size_t take_slots(struct builder *b, size_t depth, size_t count)
{
	b->e.failed |= depth + count > b->slot_count;
	return depth;
}

/* ---- Operands ---- */

/* Holds the last value while it computes another. */
static void emit_second(struct builder *b, ir_ref second, size_t depth)
{
	if (is_simple(b->program, second)) {
		emit_hold(b);
		emit_value(b, second, depth);
		return;
	}

	size_t slot = take_slots(b, depth, 1);

	emit_put_in_slot(b, slot, false);
	emit_value(b, second, depth + 1);
	emit_hold_from_slot(b, slot);
}

/* Makes A the held value and B the last. */
static void emit_pair(struct builder *b, const struct ir_node *node, size_t depth)
{
	const struct ir_node *first = node_at(b->program, node->operands[0]);

	if (first->op == IR_CONSTANT) {
		emit_value(b, node->operands[1], depth);
		emit_hold_constant(b, first->number);
	} else {
		emit_value(b, node->operands[0], depth);
		emit_second(b, node->operands[1], depth);
	}
}

void emit_thread_pointer_or_zero(struct builder *b)
{
	if (can_read_thread_pointer())
		emit_thread_pointer(b);
	else
		emit_number(b, 0);
}

/* ---- Texts ---- */

static void emit_ask_kernel(struct builder *b, enum ir_context context, size_t depth)
{
	static const enum kernel_question questions[] = {
		[CONTEXT_UID] = ASK_UID, [CONTEXT_CPU] = ASK_CPU, [CONTEXT_COMM] = ASK_NAME};

	emit_number(b, questions[context]);
	emit_argument(b, context == CONTEXT_UID ? 0
						: offset_of_slot(take_slots(b, depth, TEXT_SLOTS)));
	emit_routine_or_fail(b, runtime_at_ask_kernel, FAULT_ELSEWHERE);
}

/* Makes the text's address the last value, and holds the most units that are to be read. */
static void emit_text_place(struct builder *b, const struct ir_node *node, size_t depth)
{
	uint64_t limit = b->request->string_size + 1;

	if (node->op == IR_CONTEXT) {
		emit_ask_kernel(b, node->context, depth);
		emit_hold_constant(b, MIN(limit, COMM_SIZE));
		return;
	}
	if (!node->operands[1]) {
		emit_value(b, node->operands[0], depth);
		emit_hold_constant(b, limit);
		return;
	}
	emit_value(b, node->operands[1], depth);
	if (node->kinds[1] == IR_SIGNED)
		fail_by(b, FAULT_LENGTH, emit_skip_if_negative(b, false));
	emit_limit(b, limit);
	emit_second(b, node->operands[0], depth);
}

static bool ends_at_nul(const struct ir_node *node)
{
	return node->op == IR_CONTEXT || node->ends_at_nul;
}

void emit_text(struct builder *b, ir_ref ref)
{
	const struct ir_node *node = node_at(b->program, ref);
	bool is_wide = node->op == IR_TEXT && node->size > 1;

	emit_text_place(b, node, 0);
	if (is_wide) {
		emit_argument(b, node->size | (node->ends_at_nul ? WIDE_ENDS_AT_NUL : 0));
		emit_routine_or_fail(b, runtime_at_measure_wide, FAULT_ADDRESS);
	}
	emit_routine_or_fail(
		b, ends_at_nul(node) && !is_wide ? runtime_at_copy_string : runtime_at_copy_bytes,
		FAULT_ADDRESS);
}

/* The bytes lie in the code, which jumps over them. */
static void emit_literal(struct builder *b, const struct ir_node *node)
{
	static const uint8_t padding[sizeof(uint32_t)];
	size_t size = ir_literal_size(node), past = emit_jump_ahead(&b->e);
	uint64_t address = emit_here(&b->e);

	emit_bytes(&b->e, ir_text_of(b->program->code, node), size);
	emit_bytes(&b->e, padding, -size % sizeof(padding));
	emit_land(&b->e, past);
	emit_number(b, address);
	emit_hold_constant(b, size);
}

/* Makes the text's address the last value, and holds its size; see runtime/texts.h. */
static void emit_measured_text(struct builder *b, ir_ref ref, size_t depth)
{
	const struct ir_node *node = node_at(b->program, ref);

	if (ir_is_host_operation(node)) {
		fail_by(b, FAULT_ELSEWHERE, emit_jump_ahead(&b->e));
	} else if (node->op == IR_LITERAL) {
		emit_literal(b, node);
	} else {
		emit_text_place(b, node, depth);
		emit_argument(b, ends_at_nul(node));
		emit_routine_or_fail(b, runtime_at_measure_text, FAULT_ADDRESS);
	}
}

static void emit_match(struct builder *b, const struct ir_node *node, size_t depth)
{
	size_t first = depth + slots_of(b->program, node->operands[0]);
	size_t slot = take_slots(b, first, TEXT_SLOTS);

	emit_measured_text(b, node->operands[0], depth);
	emit_put_in_slot(b, slot, false);
	emit_put_in_slot(b, slot + 1, true);
	emit_measured_text(b, node->operands[1], first + TEXT_SLOTS);
	emit_argument(b, offset_of_slot(slot));
	emit_routine_or_fail(b, node->is_glob ? runtime_at_match_pattern : runtime_at_compare_texts,
			     FAULT_CUT);
}

/* ---- Conditions ---- */

/* Goes to the label if the order of A and B is among `orders`. */
static void emit_comparison(struct builder *b, const struct ir_node *node, size_t depth,
			    unsigned int orders, jump_label label)
{
	bool a_is_signed = node->kinds[0] == IR_SIGNED, b_is_signed = node->kinds[1] == IR_SIGNED;
	jump_label otherwise = label_new(b);

	emit_pair(b, node, depth);
	/* A negative number is less than any unsigned one; otherwise both compare as unsigned. */
	if (a_is_signed != b_is_signed)
		label_take(b,
			   orders & (a_is_signed ? ORDER_LESS : ORDER_GREATER) ? label : otherwise,
			   emit_skip_if_negative(b, a_is_signed));
	if (orders == ALL_ORDERS)
		label_take(b, label, emit_jump_ahead(&b->e));
	else if (orders)
		label_take(b, label, emit_skip_if_order(b, orders, a_is_signed && b_is_signed));
	label_place(b, otherwise);
}

/* && and || have a constant for one side, and need no more than their other two tests. */
static void emit_choice_branch(struct builder *b, const struct ir_node *node, size_t depth,
			       bool if_true, jump_label label)
{
	jump_label other = label_new(b), past = label_new(b);
	bool is_first = node_at(b->program, node->operands[1])->op == IR_CONSTANT;
	const struct ir_node *side = node_at(b->program, node->operands[is_first ? 1 : 2]);

	if (side->op == IR_CONSTANT) {
		emit_branch(b, node->operands[0], depth, is_first,
			    !!side->number == if_true ? label : past);
	} else {
		emit_branch(b, node->operands[0], depth, true, other);
		emit_branch(b, node->operands[2], depth, if_true, label);
		label_take(b, past, emit_jump_ahead(&b->e));
		label_place(b, other);
	}
	emit_branch(b, node->operands[is_first ? 2 : 1], depth, if_true, label);
	label_place(b, past);
}

void emit_branch(struct builder *b, ir_ref ref, size_t depth, bool if_true, jump_label label)
{
	const struct ir_node *node = node_at(b->program, ref);

	if (node->op == IR_CONSTANT) {
		if (!!node->number == if_true)
			label_take(b, label, emit_jump_ahead(&b->e));
	} else if (node->op == IR_SELECT) {
		emit_choice_branch(b, node, depth, if_true, label);
	} else if (node->op == IR_COMPARE && !ir_is_host_operation(node)) {
		emit_comparison(b, node, depth,
				(if_true ? node->orders : ~node->orders) & ALL_ORDERS, label);
	} else {
		emit_value(b, ref, depth);
		label_take(b, label, emit_skip_if_zero(b, !if_true));
	}
}

/* Computes an IR_SELECT, or an IR_COMPARE as the choice between 1 and 0. */
static void emit_choice(struct builder *b, ir_ref ref, size_t depth)
{
	const struct ir_node *node = node_at(b->program, ref);
	bool is_select = node->op == IR_SELECT;
	jump_label otherwise = label_new(b);

	emit_branch(b, is_select ? node->operands[0] : ref, depth, false, otherwise);
	if (is_select)
		emit_value(b, node->operands[1], depth);
	else
		emit_number(b, 1);

	size_t past = emit_jump_ahead(&b->e);

	label_place(b, otherwise);
	if (is_select)
		emit_value(b, node->operands[2], depth);
	else
		emit_number(b, 0);
	emit_land(&b->e, past);
}

/* ---- Words ---- */

static bool is_at_stack_top(const struct site_program *program, ir_ref address)
{
	uint64_t offset;
	const struct ir_node *base =
		node_at(program, site_program_without_offset(program, address, &offset));

	return base->op == IR_REGISTER && base->number == unwind_machine.stack_pointer &&
	       offset + STACK_TOP_BYTES < UINT64_C(2) * STACK_TOP_BYTES;
}

static void emit_checked_load(struct builder *b, const struct ir_node *node, size_t depth)
{
	emit_value(b, node->operands[0], depth);
	if (!is_at_stack_top(b->program, node->operands[0])) {
		jump_label unknown = label_new(b);

		emit_branch_if_unknown_page(b, node->size, unknown);
		b->e.failed |= !vec_push(&b->page_checks, (struct page_check){unknown, node->size,
									      emit_here(&b->e)});
	}
	emit_load_at_last(b, node->size, node->kinds[0] == IR_SIGNED);
}

void emit_page_checks(struct builder *b)
{
	vec_each(check, &b->page_checks) {
		label_place(b, check->label);
		emit_argument(b, check->size - 1U);
		emit_routine_or_fail(b, runtime_at_check_load, FAULT_ADDRESS);
		emit_jump(&b->e, check->resume);
	}
	b->page_checks.count = 0;
}

static void emit_arithmetic(struct builder *b, ir_ref ref, size_t depth)
{
	const struct ir_node *node = node_at(b->program, ref);
	uint64_t offset;
	ir_ref base = site_program_without_offset(b->program, ref, &offset);
	const struct ir_node *rest = node_at(b->program, base);

	if (base == ref) {
		emit_pair(b, node, depth);
		if ((node->how == IR_DIVIDE || node->how == IR_REMAINDER) &&
		    node_at(b->program, node->operands[1])->op != IR_CONSTANT)
			fail_by(b, FAULT_DIVISION, emit_skip_if_zero(b, true));
		emit_operator(b, node->how, node->kinds[0] == IR_SIGNED);
	} else if (rest->op == IR_CONTEXT && rest->context == CONTEXT_LOAD_BIAS) {
		emit_number(b, b->request->load_bias + offset);
	} else {
		emit_value(b, base, depth);
		emit_add(b, offset);
	}
}

/* Goes to `ask` if the routine just before has failed. */
static void emit_ask_if_failed(struct builder *b)
{
	size_t known = emit_skip_if_routine(b, true);

	emit_jump(&b->e, b->ask);
	emit_land(&b->e, known);
}

static void emit_context(struct builder *b, enum ir_context context, size_t depth)
{
	if (context == CONTEXT_LOAD_BIAS) {
		emit_number(b, b->request->load_bias);
		return;
	}
	if (context == CONTEXT_UID || context == CONTEXT_CPU) {
		emit_ask_kernel(b, context, depth);
		return;
	}
	emit_thread_pointer_or_zero(b);
	if (context == CONTEXT_ERRNO) {
		emit_routine(b, runtime_at_knows_errno);
		emit_ask_if_failed(b);
		emit_routine_or_fail(b, runtime_at_read_errno, FAULT_NO_ERRNO);
	} else if (context != CONTEXT_THREAD_POINTER) {
		emit_argument(b, context == CONTEXT_PID);
		emit_routine_or_fail(b, runtime_at_read_id, FAULT_ELSEWHERE);
	}
}

static void emit_entry(struct builder *b, const struct ir_node *node, size_t depth)
{
	if (b->is_early || !node->operands[1]) {
		fail_by(b, FAULT_ELSEWHERE, emit_jump_ahead(&b->e));
		return;
	}
	emit_value(b, node->operands[1], depth);
	emit_argument(b, b->request->saved_table);
	emit_routine_or_fail(b, runtime_at_find_saved, FAULT_NOT_SAVED);
}

static void emit_save(struct builder *b, const struct ir_node *node, size_t depth)
{
	if (!node->operands[1]) {
		emit_value(b, node->operands[0], depth);
		return;
	}
	emit_pair(b, node, depth);
	emit_argument(b, b->request->saved_table | (node->keeps_first ? SAVED_KEEPS_FIRST : 0));
	emit_routine(b, runtime_at_save_value);
}

static void emit_return_state(struct builder *b, const struct ir_node *node, size_t depth)
{
	emit_value(b, node->operands[0], depth);
	emit_argument(b, b->request->return_table);
	emit_routine(b, runtime_at_look_up_return);
	emit_ask_if_failed(b);
}

void emit_value(struct builder *b, ir_ref ref, size_t depth)
{
	const struct ir_node *node = node_at(b->program, ref);

	if (ir_is_host_operation(node)) {
		fail_by(b, FAULT_ELSEWHERE, emit_jump_ahead(&b->e));
		return;
	}
	switch (node->op) {
	case IR_FAIL:
		emit_number(b, node->number);
		fail_by(b, FAULT_STATED, emit_jump_ahead(&b->e));
		break;
	case IR_CONSTANT:
		emit_number(b, node->number);
		break;
	case IR_REGISTER:
		emit_site_register(b, (uint16_t)node->number);
		break;
	case IR_CONTEXT:
		emit_context(b, node->context, depth);
		break;
	case IR_LOAD:
		emit_checked_load(b, node, depth);
		break;
	case IR_EXTEND:
		emit_value(b, node->operands[0], depth);
		emit_extend(b, node->size, node->kinds[0] == IR_SIGNED);
		break;
	case IR_ARITHMETIC:
		emit_arithmetic(b, ref, depth);
		break;
	case IR_COMPARE:
	case IR_SELECT:
		emit_choice(b, ref, depth);
		break;
	case IR_ENTRY:
		emit_entry(b, node, depth);
		break;
	case IR_SAVE:
		emit_save(b, node, depth);
		break;
	case IR_RETURN_STATE:
		emit_return_state(b, node, depth);
		break;
	case IR_MATCH:
		emit_match(b, node, depth);
		break;
	case IR_LITERAL:
	case IR_TEXT:
	case IR_TO_UTF8:
	case IR_SYMBOL:
		b->e.failed = true;
		break;
	}
}

/* NOLINTEND(misc-no-recursion) */
