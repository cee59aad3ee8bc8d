#include "lang/value.h"

#include "arch/flow.h"
#include "elf/object.h"
#include "ir/compare.h"

struct value value_of_word(ir_ref word, enum type_kind kind, size_t size, bool is_signed)
{
	return (struct value){.facts = {.kind = kind, .size = size, .is_signed = is_signed},
			      .ref = word};
}

struct value value_lost(ir_ref failure)
{
	struct value value = value_of_word(failure, TYPE_INTEGER, sizeof(uint64_t), false);

	value.is_lost = true;
	return value;
}

struct value value_mistake(enum name_lookup outcome, ir_ref failure)
{
	struct value value = value_lost(failure);

	value.mistake = outcome;
	return value;
}

struct value value_of_text(ir_ref text)
{
	return (struct value){.holding = HELD_AS_TEXT, .ref = text};
}

struct value value_in_memory(ir_ref address, struct type_facts facts)
{
	return (struct value){.facts = facts, .holding = HELD_IN_MEMORY, .ref = address};
}

/* For a marker's operand, a register of the calling convention, or a symbol. */
static struct type_facts facts_without_dwarf(const struct variable *variable)
{
	const struct operand *operand = &variable->value;
	struct type_facts facts =
		integer_facts(operand->size, operand->type == SDTRACE_TYPE_SIGNED);
	bool fits = operand->size <= sizeof(uint64_t) && __builtin_popcountl(operand->size) == 1;

	if (variable->is_array) {
		facts.kind = TYPE_ARRAY;
		facts.count = operand->size;
	} else if (operand->type == SDTRACE_TYPE_FLOAT) {
		facts.kind = fits ? TYPE_FLOAT : TYPE_OTHER;
	} else if (!fits) {
		facts.kind = TYPE_WIDE_INTEGER;
	} else if (operand->type >= SDTRACE_TYPE_POINTER) {
		facts.kind = TYPE_POINTER;
	}
	return facts;
}

struct value value_of_variable(struct lowering *lowering, const struct variable *variable)
{
	struct value value = {.holding = HELD_IN_VARIABLE};

	if (variable->value.unreadable[0] && !type_is_known(variable->type)) {
		value = value_mistake(variable->lookup,
				      ir_fail(lowering->ir, "%s", variable->value.unreadable));
		if (variable->value.type <= SDTRACE_TYPE_FLOAT)
			value.facts.is_signed = variable->value.type == SDTRACE_TYPE_SIGNED;
		return value;
	}
	value.variable = bump_copy(&lowering->variables, variable, sizeof(*variable));
	if (!value.variable) {
		lowering->ir->out_of_memory = true;
		return value_lost(IR_NONE);
	}
	value.facts = type_is_known(variable->type) ? type_facts(variable->type)
						    : facts_without_dwarf(variable);
	if (value.facts.kind == TYPE_ARRAY && !type_is_known(variable->type))
		value.target = integer_facts(1, false);
	value.is_open_ended = value.facts.kind == TYPE_ARRAY && !value.facts.count;
	return value;
}

struct value value_part(const struct value *whole, uint64_t offset, struct type_facts facts)
{
	return (struct value){
		.facts = facts,
		.variable = whole->variable,
		.offset = whole->offset + offset,
		.holding = whole->holding,
		.ref = whole->ref,
		.guard = whole->guard,
		.is_from_entry = whole->is_from_entry,
	};
}

struct type_facts value_target(const struct value *value)
{
	if (!type_is_pointer(&value->facts) && value->facts.kind != TYPE_ARRAY)
		return (struct type_facts){0};
	return type_is_known(value->facts.type) ? type_facts(type_target(&value->facts))
						: value->target;
}

enum ir_kind value_kind(const struct value *value)
{
	if (value->facts.kind != TYPE_FLOAT)
		return value->facts.is_signed ? IR_SIGNED : IR_UNSIGNED;
	return ir_float_kind(value->facts.size);
}

size_t pointer_size(const struct lowering *lowering)
{
	return object_facts(lowering->scope->object)->is_64_bit ? 8 : 4;
}

/* ---- Go's stacks ---- */

/* Go adjusts the pointers into a stack that it moves, but it does not know of a saved one. */
static ir_ref follow_stack(struct lowering *lowering, ir_ref saved)
{
	struct ir *ir = lowering->ir;
	struct fetch top = flow_goroutine_stack_top();
	ir_ref depth = ir_operate(ir, IR_SUBTRACT, lowering->stack_top, saved);
	ir_ref size = ir_operate(ir, IR_SUBTRACT, lowering->stack_top, lowering->stack_bottom);
	ir_ref is_on_stack = ir_compare(ir, ORDER_LESS, ir_offset(ir, depth, -1), IR_UNSIGNED, size,
					IR_UNSIGNED);

	return ir_select(ir, is_on_stack, ir_operate(ir, IR_SUBTRACT, ir_fetch(ir, &top), depth),
			 saved);
}

ir_ref current_address(struct lowering *lowering, ir_ref address)
{
	struct ir_node node = *ir_node(lowering->ir, address);

	if (!lowering->stack_top || !(node.traits & TRAIT_USES_ENTRY))
		return address;
	if (node.op == IR_ENTRY)
		return follow_stack(lowering, address);
	if (node.op != IR_SELECT && !(node.op == IR_ARITHMETIC && node.how != IR_MULTIPLY))
		return address;
	for (size_t i = node.op == IR_SELECT; i < ARRAY_SIZE(node.operands) && node.operands[i];
	     i++)
		node.operands[i] = current_address(lowering, node.operands[i]);
	return ir_add(lowering->ir, node);
}

/* ---- Reading ---- */

void value_require(struct lowering *lowering, struct value *value, ir_ref condition,
		   const char *reason)
{
	struct ir *ir = lowering->ir;
	ir_ref guard = ir_select(ir, condition, ir_constant(ir, 1), ir_fail(ir, "%s", reason));

	value->guard =
		value->guard ? ir_select(ir, value->guard, guard, ir_constant(ir, 0)) : guard;
}

static ir_ref finish(struct lowering *lowering, const struct value *value, ir_ref word)
{
	struct ir *ir = lowering->ir;

	if (value->guard && !ir_failure(ir, word))
		word = ir_select(ir, value->guard, word, ir_constant(ir, 0));
	return value->is_from_entry ? ir_entry(ir, word) : word;
}

/* `size` is a power of two. */
static ir_ref read_bytes(struct lowering *lowering, const struct value *value, uint64_t offset,
			 size_t size, bool is_signed)
{
	struct ir *ir = lowering->ir;

	offset += value->offset;
	if (value->holding == HELD_IN_MEMORY)
		return ir_load(
			ir, ir_offset(ir, current_address(lowering, value->ref), (int64_t)offset),
			size, is_signed);

	ir_ref bytes = variable_read(value->variable, ir, offset, size);

	return is_signed ? ir_extend(ir, bytes, size, true) : bytes;
}

static ir_ref shift(struct ir *ir, enum ir_operator how, ir_ref word, bool is_signed, size_t count)
{
	return ir_arithmetic(ir, how, word, is_signed ? IR_SIGNED : IR_UNSIGNED,
			     ir_constant(ir, count), IR_UNSIGNED);
}

/* Only the bytes that hold the bits are read, since the struct may end with them. */
static ir_ref read_bits(struct lowering *lowering, const struct value *value)
{
	struct ir *ir = lowering->ir;
	size_t bytes = (value->bit_offset + value->bit_size + 7U) / 8,
	       unused = 64U - value->bit_size;
	ir_ref bits = IR_NONE;

	for (size_t at = 0, size = sizeof(uint64_t); at < bytes; at += size) {
		while (size > bytes - at)
			size /= 2;

		ir_ref piece = read_bytes(lowering, value, at, size, false);

		bits = at ? ir_operate(ir, IR_OR, bits,
				       shift(ir, IR_SHIFT_LEFT, piece, false,
					     8 * at - value->bit_offset))
			  : shift(ir, IR_SHIFT_RIGHT, piece, false, value->bit_offset);
	}
	if (!value->facts.is_signed)
		return ir_operate(ir, IR_AND, bits, ir_constant(ir, UINT64_MAX >> unused));
	return shift(ir, IR_SHIFT_RIGHT, shift(ir, IR_SHIFT_LEFT, bits, false, unused), true,
		     unused);
}

ir_ref value_word(struct lowering *lowering, const struct value *value)
{
	ir_ref word = value->ref;

	if (value->holding != HELD_AS_WORD)
		word = value->bit_size ? read_bits(lowering, value)
				       : read_bytes(lowering, value, 0, value->facts.size,
						    value->facts.is_signed);
	return finish(lowering, value, word);
}

ir_ref value_address(struct lowering *lowering, const struct value *value)
{
	struct ir *ir = lowering->ir;

	if (value->is_lost)
		return value->ref;
	if (value->bit_size)
		return ir_fail(ir, "a bit field has no address");
	if (value->holding != HELD_IN_MEMORY && value->holding != HELD_IN_VARIABLE)
		return ir_fail(ir, "it is computed, so it has no address");

	ir_ref start = value->holding == HELD_IN_MEMORY ? value->ref
							: variable_address(value->variable, ir);

	return finish(lowering, value, ir_offset(ir, start, (int64_t)value->offset));
}
