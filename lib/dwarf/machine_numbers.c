#include "dwarf/machine_numbers.h"

#include "base/cursor.h"
#include "dwarf/debug_info.h"
#include "dwarf/die.h"
#include "ir/compare.h"

/* ---- Types ---- */

static bool is_word_or_less(uint64_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

bool take_type(const struct machine *machine, const Dwarf_Op *op, struct item *item)
{
	Dwarf_Die type;

	if (dwarf_getlocation_die(machine->ops.attribute, op, &type) != 0)
		return false;

	uint64_t size = die_number(&type, DW_AT_byte_size, 0);

	switch (die_number(&type, DW_AT_encoding, 0)) {
	case DW_ATE_signed:
	case DW_ATE_signed_char:
		item->kind = NUMBER_SIGNED;
		break;
	case DW_ATE_unsigned:
	case DW_ATE_unsigned_char:
	case DW_ATE_boolean:
		item->kind = NUMBER_UNSIGNED;
		break;
	case DW_ATE_float:
		item->kind = NUMBER_FLOAT;
		break;
	default:
		return false;
	}
	item->size = (uint8_t)size;
	return is_word_or_less(size);
}

bool run_retype(struct machine *machine, const Dwarf_Op *op, bool keeps_number)
{
	struct item from;

	if (!pop_item(machine, &from))
		return false;

	struct item to = generic_item(machine, from.value);

	return (op->number == 0 || take_type(machine, op, &to)) &&
	       (!keeps_number || (from.kind != NUMBER_FLOAT && to.kind != NUMBER_FLOAT)) &&
	       push_item(machine, to);
}

bool type_top(struct machine *machine, const Dwarf_Op *op)
{
	struct item item;

	return pop_item(machine, &item) && take_type(machine, op, &item) &&
	       push_item(machine, item);
}

bool push_typed_constant(struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Attribute attribute;
	Dwarf_Block block;

	if (dwarf_getlocation_attr(machine->ops.attribute, op, &attribute) != 0 ||
	    dwarf_formblock(&attribute, &block) != 0 || !is_word_or_less(block.length))
		return false;

	struct cursor bytes =
		cursor_over(block.data, block.length, machine->query->object->facts.big_endian);

	return push_constant(machine, cursor_unsigned(&bytes, block.length)) &&
	       type_top(machine, op);
}

/* ---- Arithmetic ---- */

bool run_load(struct machine *machine, uint64_t size)
{
	struct item address;

	return is_word_or_less(size) && pop_integer(machine, &address) &&
	       push_word(machine, ir_load(machine->ir, address.value, size, false));
}

bool run_add(struct machine *machine, uint64_t amount)
{
	struct item item;

	if (!pop_integer(machine, &item))
		return false;
	item.value = ir_offset(machine->ir, item.value, (int64_t)amount);
	return push_item(machine, item);
}

enum __attribute__((packed)) sign_rule {
	SIGN_IGNORED,
	SIGN_NEVER,
	SIGN_ALWAYS,
	SIGN_IF_TYPED,
	SIGN_UNLESS_TYPED,
};

struct binary_op {
	uint8_t atom;
	enum sign_rule sign;
	enum ir_operator how;
	uint8_t orders; /* of a comparison */
};

static const struct binary_op binary_ops[] = {
	{DW_OP_plus, SIGN_IGNORED, .how = IR_ADD},
	{DW_OP_minus, SIGN_IGNORED, .how = IR_SUBTRACT},
	{DW_OP_mul, SIGN_IGNORED, .how = IR_MULTIPLY},
	{DW_OP_div, SIGN_UNLESS_TYPED, .how = IR_DIVIDE},
	{DW_OP_mod, SIGN_IF_TYPED, .how = IR_REMAINDER},
	{DW_OP_and, SIGN_IGNORED, .how = IR_AND},
	{DW_OP_or, SIGN_IGNORED, .how = IR_OR},
	{DW_OP_xor, SIGN_IGNORED, .how = IR_XOR},
	{DW_OP_shl, SIGN_IGNORED, .how = IR_SHIFT_LEFT},
	{DW_OP_shr, SIGN_NEVER, .how = IR_SHIFT_RIGHT},
	{DW_OP_shra, SIGN_ALWAYS, .how = IR_SHIFT_RIGHT},
	{DW_OP_eq, SIGN_IGNORED, .orders = ORDER_EQUAL},
	{DW_OP_ne, SIGN_IGNORED, .orders = ORDERS_UNEQUAL},
	{DW_OP_lt, SIGN_UNLESS_TYPED, .orders = ORDER_LESS},
	{DW_OP_le, SIGN_UNLESS_TYPED, .orders = ORDER_LESS | ORDER_EQUAL},
	{DW_OP_gt, SIGN_UNLESS_TYPED, .orders = ORDER_GREATER},
	{DW_OP_ge, SIGN_UNLESS_TYPED, .orders = ORDER_GREATER | ORDER_EQUAL},
};

static bool is_signed_for(enum sign_rule rule, enum number_kind kind)
{
	if (rule == SIGN_IF_TYPED || (rule == SIGN_UNLESS_TYPED && kind != NUMBER_GENERIC))
		return kind == NUMBER_SIGNED;
	return rule == SIGN_ALWAYS || rule == SIGN_UNLESS_TYPED;
}

/*
 * LLVM copies an operation on a narrow integer into DWARF without extending its operands, and does
 * not tell a signed remainder or comparison from an unsigned one. Negative numbers come out wrong.
 */
static bool is_mistranslated(const struct machine *machine, const struct binary_op *op)
{
	const struct subprogram *subprogram = machine->query->subprogram;

	return subprogram && subprogram->unit->compiler == COMPILER_CLANG &&
	       (op->sign > SIGN_NEVER || op->orders);
}

/* Whether the operation is known to be one on whole words: nothing later narrows its result. */
static bool is_on_words(const struct machine *machine, const Dwarf_Op *op)
{
	while (++op < machine->ops.items + machine->ops.count)
		if (op->atom == DW_OP_and || op->atom == DW_OP_shl || op->atom == DW_OP_convert ||
		    op->atom == DW_OP_GNU_convert)
			return false;
	return machine->ops.is_wide;
}

/*
 * Compilers describe a division or a right shift of 32 bits as one of whole words, whatever the
 * upper halves hold, and gcc describes an unsigned division as a signed one. This lets an operand
 * pass only if all those readings agree.
 */
static ir_ref if_narrow(struct ir *ir, ir_ref value, const struct binary_op *op)
{
	ir_ref narrow = op->how == IR_DIVIDE
				? ir_operate(ir, IR_AND, value, ir_constant(ir, INT32_MAX))
				: ir_extend(ir, value, sizeof(uint32_t), op->sign == SIGN_ALWAYS);

	if (narrow == value)
		return value;
	return ir_select(ir, ir_compare(ir, ORDER_EQUAL, narrow, IR_UNSIGNED, value, IR_UNSIGNED),
			 value, ir_fail(ir, OPTIMISED_OUT));
}

static bool apply_binary(struct machine *machine, const struct binary_op *op, const Dwarf_Op *at)
{
	struct ir *ir = machine->ir;
	struct item left, right;
	uint64_t count;

	if (!pop_integer(machine, &right) || !pop_integer(machine, &left) ||
	    is_mistranslated(machine, op))
		return false;

	bool is_shift = op->how >= IR_SHIFT_LEFT;

	if (!is_shift || !ir_is_constant(ir, right.value, &count))
		count = 0;
	/* The program would take such a count modulo 64. */
	if (count >= 64)
		return false;

	bool is_signed = is_signed_for(op->sign, left.kind);
	enum ir_kind kind = is_signed ? IR_SIGNED : IR_UNSIGNED;

	if (op->sign != SIGN_IGNORED || op->orders) {
		left.value = ir_extend(ir, left.value, left.size, is_signed);
		right.value = ir_extend(ir, right.value, right.size, is_signed);
	}
	if (op->sign != SIGN_IGNORED && !op->orders && left.kind == NUMBER_GENERIC && count < 32 &&
	    !is_on_words(machine, at)) {
		left.value = if_narrow(ir, left.value, op);
		right.value = is_shift ? right.value : if_narrow(ir, right.value, op);
	}
	if (op->orders)
		return push_word(machine,
				 ir_compare(ir, op->orders, left.value, kind, right.value, kind));
	left.value = ir_arithmetic(ir, op->how, left.value, kind, right.value, kind);
	return push_item(machine, left);
}

bool run_binary(struct machine *machine, const Dwarf_Op *op)
{
	for (size_t i = 0; i < ARRAY_SIZE(binary_ops); i++)
		if (binary_ops[i].atom == op->atom)
			return apply_binary(machine, &binary_ops[i], op);
	return false;
}

bool run_unary(struct machine *machine, uint8_t atom)
{
	struct ir *ir = machine->ir;
	struct item item;

	if (!pop_integer(machine, &item))
		return false;

	ir_ref zero = ir_constant(ir, 0), negated = ir_operate(ir, IR_SUBTRACT, zero, item.value);

	if (atom == DW_OP_not)
		item.value = ir_operate(ir, IR_XOR, item.value, ir_constant(ir, UINT64_MAX));
	else if (atom == DW_OP_neg)
		item.value = negated;
	else if (item.kind != NUMBER_UNSIGNED)
		item.value = ir_select(ir,
				       ir_compare(ir, ORDER_LESS,
						  ir_extend(ir, item.value, item.size, true),
						  IR_SIGNED, zero, IR_SIGNED),
				       negated, item.value);
	return push_item(machine, item);
}
