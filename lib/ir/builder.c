#include "ir/builder.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/cursor.h"
#include "ir/operators.h"

#define INHERITED_TRAITS \
	(TRAIT_MAY_FAIL | TRAIT_HOST_ONLY | TRAIT_HOST_KNOWS | TRAIT_USES_ENTRY | TRAIT_READS_IDS)

/* It stands for all values once memory has run out. The texts begin with an empty one. */
static const struct ir_node no_node = {.op = IR_FAIL};

void ir_free(struct ir *ir)
{
	vec_free(&ir->nodes);
	vec_free(&ir->texts);
	vec_free(&ir->fields);
	vec_free(&ir->labels);
	vec_free(&ir->lookups);
	*ir = (struct ir){0};
}

const struct ir_node *ir_node(const struct ir *ir, ir_ref ref)
{
	return ref ? &ir->nodes.items[ref] : &no_node;
}

const char *ir_failure(const struct ir *ir, ir_ref ref)
{
	const struct ir_node *node = ir_node(ir, ref);

	if (node->op != IR_FAIL)
		return NULL;
	return node->number ? (const char *)ir->texts.items + node->number : "memory ran out";
}

bool ir_is_constant(const struct ir *ir, ir_ref ref, uint64_t *out)
{
	*out = ir_node(ir, ref)->number;
	return ir_node(ir, ref)->op == IR_CONSTANT;
}

uint32_t ir_keep_text(struct ir *ir, const char *data, size_t size)
{
	size_t place = MAX(ir->texts.count, 1);

	if (!vec_reserve(&ir->texts, size + 2)) {
		ir->out_of_memory = true;
		return 0;
	}
	ir->texts.items[0] = '\0';
	if (!size)
		place = 0;
	memcpy(ir->texts.items + place, data, size);
	ir->texts.items[place + size] = '\0';
	ir->texts.count = MAX(ir->texts.count, place + size + 1);
	return (uint32_t)place;
}

/* ---- Nodes ---- */

static unsigned int own_traits(const struct ir *ir, const struct ir_node *node)
{
	unsigned int of_a = ir_node(ir, node->operands[0])->traits;
	unsigned int of_b = ir_node(ir, node->operands[1])->traits;
	unsigned int of_c = ir_node(ir, node->operands[2])->traits;

	switch (node->op) {
	case IR_CONSTANT:
		return node->number <= 1 ? TRAIT_BOOLEAN : 0;
	case IR_REGISTER:
	case IR_EXTEND:
	case IR_RETURN_STATE:
	case IR_SAVE:
		return 0;
	case IR_CONTEXT:
		if (node->context <= CONTEXT_THREAD_POINTER)
			return 0;
		return TRAIT_MAY_FAIL |
		       (node->context <= CONTEXT_TID ? TRAIT_HOST_KNOWS | TRAIT_READS_IDS : 0) |
		       (node->context == CONTEXT_COMM ? TRAIT_TEXT : 0);
	case IR_ARITHMETIC:
		return node->how == IR_DIVIDE || node->how == IR_REMAINDER ? TRAIT_MAY_FAIL : 0;
	case IR_COMPARE:
		return TRAIT_BOOLEAN;
	case IR_SELECT:
		return ((of_b | of_c) & TRAIT_TEXT) | (of_b & of_c & TRAIT_BOOLEAN);
	case IR_ENTRY:
		return (of_a & TRAIT_TEXT) | TRAIT_MAY_FAIL | TRAIT_HOST_KNOWS | TRAIT_USES_ENTRY;
	case IR_LITERAL:
		return TRAIT_TEXT;
	case IR_TEXT:
	case IR_TO_UTF8:
	case IR_SYMBOL:
		return TRAIT_TEXT | TRAIT_MAY_FAIL;
	case IR_MATCH:
		return TRAIT_BOOLEAN | TRAIT_MAY_FAIL;
	case IR_FAIL:
	case IR_LOAD:
		break;
	}
	return TRAIT_MAY_FAIL;
}

static bool reads_memory(const struct ir_node *node)
{
	return node->op == IR_LOAD || node->op == IR_TEXT;
}

static void derive(const struct ir *ir, struct ir_node *node)
{
	unsigned int traits = own_traits(ir, node), weight = 1;

	for (size_t i = 0; i < ARRAY_SIZE(node->operands); i++) {
		traits |= ir_node(ir, node->operands[i])->traits & INHERITED_TRAITS;
		weight += ir_node(ir, node->operands[i])->weight;
	}
	if (reads_memory(node) || node->op == IR_SAVE)
		traits &= ~(unsigned int)TRAIT_HOST_KNOWS;
	node->traits = (uint8_t)traits;
	node->traits |= ir_is_host_operation(node) ? TRAIT_HOST_ONLY : 0;
	node->weight = (uint16_t)weight;
	node->capture = 0;
}

/* An equal node can only lie after its own operands. */
static ir_ref find_or_append(struct ir *ir, const struct ir_node *node)
{
	size_t first = MAX(MAX(node->operands[0], node->operands[1]), node->operands[2]) + 1U;

	for (size_t at = first; at < ir->nodes.count; at++)
		if (!memcmp(&ir->nodes.items[at], node, sizeof(*node)))
			return (ir_ref)at;
	if ((!ir->nodes.count && !vec_push(&ir->nodes, no_node)) || !vec_push(&ir->nodes, *node)) {
		ir->out_of_memory = true;
		return IR_NONE;
	}
	return (ir_ref)(ir->nodes.count - 1);
}

/* Failures have the room past the limit, and when that is gone too they all share the last one. */
static ir_ref add_failure(struct ir *ir, const char *reason)
{
	struct ir_node node = {.op = IR_FAIL};

	for (size_t at = 1; at < ir->nodes.count; at++)
		if (ir->nodes.items[at].op == IR_FAIL &&
		    !strcmp(ir_failure(ir, (ir_ref)at), reason))
			return (ir_ref)at;
	if (ir->nodes.count >= (size_t)2 * IR_MAX_NODES)
		return (ir_ref)(ir->nodes.count - 1);
	node.number = ir_keep_text(ir, reason, strlen(reason));
	derive(ir, &node);
	return find_or_append(ir, &node);
}

ir_ref ir_fail(struct ir *ir, const char *format, ...)
{
	char reason[512];
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	return add_failure(ir, reason);
}

static ir_ref append(struct ir *ir, struct ir_node node)
{
	derive(ir, &node);
	if (reads_memory(&node) && node.traits & TRAIT_HOST_ONLY)
		return add_failure(ir,
				   "its address or length depends on a value that is only known "
				   "after the hit, such as $duration or arithmetic on floats");
	if (node.weight > IR_MAX_WEIGHT)
		return ir_fail(ir, "it takes more than %d operations", IR_MAX_WEIGHT);
	if (ir->nodes.count >= IR_MAX_NODES)
		return ir_fail(ir, "the probe takes more than %d operations here", IR_MAX_NODES);
	return find_or_append(ir, &node);
}

ir_ref ir_constant(struct ir *ir, uint64_t number)
{
	return append(ir, (struct ir_node){.op = IR_CONSTANT, .number = number});
}

/* ---- Folding: these return IR_NONE to keep the node, which they may have changed ---- */

static ir_ref fold_extend(struct ir *ir, struct ir_node *node)
{
	const struct ir_node *a = ir_node(ir, node->operands[0]);
	bool is_narrow = (a->op == IR_LOAD || a->op == IR_EXTEND) &&
			 (a->kinds[0] == node->kinds[0]
				  ? a->size <= node->size
				  : a->size < node->size && a->kinds[0] == IR_UNSIGNED);

	if (a->op == IR_CONSTANT)
		return ir_constant(ir, extend(a->number, node->size, node->kinds[0] == IR_SIGNED));
	if (node->size >= sizeof(uint64_t) || is_narrow)
		return node->operands[0];
	/* Only the last extension of the same bytes counts, and a load can do that one itself. */
	if ((a->op == IR_EXTEND && a->size >= node->size) ||
	    (a->op == IR_LOAD && a->size == node->size)) {
		node->op = a->op;
		node->operands[0] = a->operands[0];
	}
	return IR_NONE;
}

/* A sum ends in one constant, where a trampoline and the kernel look for it. */
static ir_ref fold_sum(struct ir *ir, struct ir_node *node, uint64_t amount)
{
	const struct ir_node *a = ir_node(ir, node->operands[0]);
	uint64_t inner;

	if (a->op == IR_ARITHMETIC && a->how == IR_ADD && !ir_is_host_operation(a) &&
	    ir_is_constant(ir, a->operands[1], &inner)) {
		node->operands[0] = a->operands[0];
		amount += inner;
	}
	if (!amount)
		return node->operands[0];
	node->how = IR_ADD;
	node->operands[1] = ir_constant(ir, amount);
	return ir_failure(ir, node->operands[1]) ? node->operands[1] : IR_NONE;
}

static ir_ref fold_arithmetic(struct ir *ir, struct ir_node *node)
{
	bool divides = node->how == IR_DIVIDE || node->how == IR_REMAINDER;
	uint64_t a, b, result;
	bool has_a = ir_is_constant(ir, node->operands[0], &a);
	bool has_b = ir_is_constant(ir, node->operands[1], &b);

	if (has_b && !operate(node, a, b, &result))
		return add_failure(ir, "division by zero");
	if (has_a && has_b)
		return ir_constant(ir, result);
	if (ir_is_host_operation(node))
		return IR_NONE;
	if (!divides && node->how != IR_SHIFT_RIGHT)
		node->kinds[0] = IR_UNSIGNED;
	node->kinds[1] = IR_UNSIGNED;
	if (has_a && !divides && node->how != IR_SUBTRACT && node->how < IR_SHIFT_LEFT) {
		SWAP(node->operands[0], node->operands[1]);
		b = a;
		has_b = true;
	}
	if (!has_b)
		return IR_NONE;
	if (node->how == IR_ADD || node->how == IR_SUBTRACT)
		return fold_sum(ir, node, node->how == IR_ADD ? b : -b);
	return (node->how == IR_MULTIPLY && b == 1) || (node->how >= IR_OR && b == 0)
		       ? node->operands[0]
		       : IR_NONE;
}

static ir_ref fold_compare(struct ir *ir, struct ir_node *node)
{
	uint64_t a, b;

	if (ir_is_constant(ir, node->operands[0], &a) && ir_is_constant(ir, node->operands[1], &b))
		return ir_constant(ir, !!(order_of_numbers(a, node->kinds[0], b, node->kinds[1]) &
					  node->orders));
	/* A constant that is not negative is the same in either kind, which spares a test. */
	for (size_t i = 0; i < 2 && !ir_is_host_operation(node); i++)
		if (ir_is_constant(ir, node->operands[i], &a) && (int64_t)a >= 0)
			node->kinds[i] = node->kinds[1 - i];
	return IR_NONE;
}

static ir_ref fold_select(const struct ir *ir, const struct ir_node *node)
{
	uint64_t condition;

	if (ir_is_constant(ir, node->operands[0], &condition))
		return node->operands[condition ? 1 : 2];
	return ir_failure(ir, node->operands[1]) && ir_failure(ir, node->operands[2])
		       ? node->operands[1]
		       : IR_NONE;
}

ir_ref ir_add(struct ir *ir, struct ir_node node)
{
	size_t needed = node.op == IR_SELECT ? 1 : ARRAY_SIZE(node.operands);
	ir_ref folded = IR_NONE;

	if (ir->out_of_memory)
		return IR_NONE;
	for (size_t i = 0; i < needed; i++)
		if (node.operands[i] && ir_failure(ir, node.operands[i]))
			return node.operands[i];
	if (node.op == IR_EXTEND)
		folded = fold_extend(ir, &node);
	else if (node.op == IR_ARITHMETIC)
		folded = fold_arithmetic(ir, &node);
	else if (node.op == IR_COMPARE)
		folded = fold_compare(ir, &node);
	else if (node.op == IR_SELECT)
		folded = fold_select(ir, &node);
	return folded ? folded : append(ir, node);
}

/* ---- Words ---- */

static enum ir_kind integer_kind(bool is_signed)
{
	return is_signed ? IR_SIGNED : IR_UNSIGNED;
}

ir_ref ir_register(struct ir *ir, uint16_t dwarf_number)
{
	return ir_add(ir, (struct ir_node){.op = IR_REGISTER, .number = dwarf_number});
}

ir_ref ir_context(struct ir *ir, enum ir_context context)
{
	return ir_add(ir, (struct ir_node){.op = IR_CONTEXT, .context = context});
}

static ir_ref add_sized(struct ir *ir, enum ir_op op, ir_ref a, size_t size, bool is_signed)
{
	return ir_add(ir, (struct ir_node){
				  .op = op,
				  .operands = {a},
				  .size = (uint8_t)size,
				  .kinds = {integer_kind(is_signed && size < sizeof(uint64_t))},
			  });
}

ir_ref ir_load(struct ir *ir, ir_ref address, size_t size, bool is_signed)
{
	return add_sized(ir, IR_LOAD, address, size, is_signed);
}

ir_ref ir_extend(struct ir *ir, ir_ref value, size_t size, bool is_signed)
{
	return add_sized(ir, IR_EXTEND, value, size, is_signed);
}

ir_ref ir_arithmetic(struct ir *ir, enum ir_operator how, ir_ref a, enum ir_kind a_kind, ir_ref b,
		     enum ir_kind b_kind)
{
	return ir_add(ir, (struct ir_node){.op = IR_ARITHMETIC,
					   .how = how,
					   .operands = {a, b},
					   .kinds = {a_kind, b_kind}});
}

ir_ref ir_operate(struct ir *ir, enum ir_operator how, ir_ref a, ir_ref b)
{
	return ir_arithmetic(ir, how, a, IR_UNSIGNED, b, IR_UNSIGNED);
}

ir_ref ir_offset(struct ir *ir, ir_ref a, int64_t amount)
{
	return amount ? ir_operate(ir, IR_ADD, a, ir_constant(ir, (uint64_t)amount)) : a;
}

ir_ref ir_select(struct ir *ir, ir_ref condition, ir_ref if_true, ir_ref if_false)
{
	return ir_add(
		ir, (struct ir_node){.op = IR_SELECT, .operands = {condition, if_true, if_false}});
}

ir_ref ir_truth(struct ir *ir, ir_ref value)
{
	if (ir_node(ir, value)->traits & TRAIT_BOOLEAN)
		return value;
	return ir_add(ir, (struct ir_node){.op = IR_COMPARE,
					   .orders = ORDERS_UNEQUAL,
					   .operands = {value, ir_constant(ir, 0)},
					   .kinds = {IR_UNSIGNED, IR_UNSIGNED}});
}

ir_ref ir_entry(struct ir *ir, ir_ref at_entry)
{
	if (ir->entry_count == IR_MAX_ENTRIES)
		return ir_fail(ir, "a probe may keep at most %d values from the entry",
			       IR_MAX_ENTRIES);
	return ir_add(ir, (struct ir_node){.op = IR_ENTRY,
					   .operands = {at_entry},
					   .number = ir->entry_count++});
}

static ir_ref add_term(struct ir *ir, ir_ref sum, ir_ref term)
{
	return sum ? ir_operate(ir, IR_ADD, sum, term) : term;
}

ir_ref ir_fetch(struct ir *ir, const struct fetch *fetch)
{
	ir_ref value = fetch->base == FETCH_NO_REGISTER ? IR_NONE : ir_register(ir, fetch->base);

	if (fetch->index != FETCH_NO_REGISTER)
		value = add_term(ir, value,
				 ir_operate(ir, IR_MULTIPLY, ir_register(ir, fetch->index),
					    ir_constant(ir, fetch->scale)));
	if (fetch->add_load_bias)
		value = add_term(ir, value, ir_context(ir, CONTEXT_LOAD_BIAS));
	if (fetch->add_thread_pointer)
		value = add_term(ir, value, ir_context(ir, CONTEXT_THREAD_POINTER));
	value = value ? ir_offset(ir, value, fetch->offset)
		      : ir_constant(ir, (uint64_t)fetch->offset);
	for (size_t i = 0; i < fetch->step_count; i++) {
		const struct fetch_step *step = &fetch->steps[i];

		if (step->op == FETCH_ADD)
			value = ir_offset(ir, value, step->amount);
		else if (step->op == FETCH_SHIFT_RIGHT)
			value = ir_operate(ir, IR_SHIFT_RIGHT, value,
					   ir_constant(ir, (uint64_t)step->amount));
		else
			value = add_sized(ir, step->op == FETCH_LOAD ? IR_LOAD : IR_EXTEND, value,
					  step->size, step->is_signed);
	}
	return value;
}

/* ---- Texts ---- */

ir_ref ir_literal(struct ir *ir, const char *data, size_t size)
{
	uint64_t place = ir_keep_text(ir, data, size);

	return ir_add(ir, (struct ir_node){.op = IR_LITERAL, .number = size << 32 | place});
}

ir_ref ir_text(struct ir *ir, ir_ref address, ir_ref length, struct text_form form)
{
	ir_ref text = ir_add(ir, (struct ir_node){
					 .op = IR_TEXT,
					 .operands = {address, length},
					 .size = form.unit,
					 .ends_at_nul = form.ends_at_nul,
					 .kinds = {IR_UNSIGNED, integer_kind(form.length_signed)},
				 });

	return form.unit == 1 ? text : add_sized(ir, IR_TO_UTF8, text, form.unit, false);
}

ir_ref ir_symbol(struct ir *ir, ir_ref address)
{
	return ir_add(ir, (struct ir_node){.op = IR_SYMBOL, .operands = {address}});
}

ir_ref ir_match(struct ir *ir, ir_ref text, ir_ref other, bool is_glob)
{
	return ir_add(ir, (struct ir_node){
				  .op = IR_MATCH, .is_glob = is_glob, .operands = {text, other}});
}

/* ---- What the program is for ---- */

uint16_t ir_add_field(struct ir *ir, uint16_t parent, struct field_form form)
{
	struct field field = {
		.name = ir_keep_text(ir, form.name, strlen(form.name)),
		.value = form.value,
		.parent = parent,
		.type = (uint8_t)form.type,
		.size = (uint8_t)form.size,
		.role = parent == NO_FIELD ? FIELD_SHOWN : FIELD_MEMBER,
	};

	ir->member_count += parent != NO_FIELD;
	ir->out_of_memory |= !vec_push(&ir->fields, field);
	return (uint16_t)(ir->fields.count - 1);
}

void ir_add_label(struct ir *ir, uint64_t value, const char *name)
{
	struct label label = {value, ir_keep_text(ir, name, strlen(name))};

	ir->out_of_memory |= !vec_push(&ir->labels, label);
	if (ir->out_of_memory)
		return;

	struct field *field = &ir->fields.items[ir->fields.count - 1];

	if (!field->label_count++)
		field->first_label = (uint32_t)ir->labels.count - 1;
}

void ir_set_filter(struct ir *ir, ir_ref condition)
{
	ir->filter = ir_truth(ir, condition);
}

void ir_note_lookup(struct ir *ir, uint16_t use, enum name_lookup outcome, const char *reason)
{
	struct lookup lookup = {ir_keep_text(ir, reason ?: "", reason ? strlen(reason) : 0), use,
				(uint16_t)outcome};

	ir->out_of_memory |= !vec_push(&ir->lookups, lookup);
}
