#include "lang/sequences.h"

#define SHARED_LENGTH_OFFSET (-3 * CONVENTION_WORD)

bool value_is_sequence(struct lowering *lowering, const struct value *value,
		       struct sequence_value *out)
{
	out->holder = *value;
	return type_sequence(lowering->scope->object, &value->facts, &out->sequence);
}

bool value_leads_to_sequence(struct lowering *lowering, const struct value *value,
			     struct sequence_value *out)
{
	if (!type_is_pointer(&value->facts))
		return value_is_sequence(lowering, value, out);

	struct type_facts target = value_target(value);

	if (!type_sequence(lowering->scope->object, &target, &out->sequence))
		return false;
	out->holder = value_in_memory(value_word(lowering, value), target);
	return true;
}

struct value unwrapped(struct lowering *lowering, struct value value)
{
	struct type owned = type_owned(lowering->scope->object, &value.facts);

	if (type_is_known(owned)) {
		value.facts = (struct type_facts){.kind = TYPE_POINTER, .size = CONVENTION_WORD};
		value.target = type_facts(owned);
		value.is_address = true;
	}
	return value;
}

static ir_ref read_part(struct lowering *lowering, const struct value *holder, uint64_t offset,
			size_t size)
{
	struct value part = value_part(holder, offset, integer_facts(size, false));

	return value_word(lowering, &part);
}

static ir_ref read_pointer(struct lowering *lowering, const struct sequence_value *value)
{
	return read_part(lowering, &value->holder, value->sequence.pointer_offset, CONVENTION_WORD);
}

/* Of libc++'s string. In a short one, the other bits of the first byte are the length. */
static ir_ref is_long(struct ir *ir, ir_ref first_byte)
{
	return ir_operate(ir, IR_AND, first_byte, ir_constant(ir, 1));
}

ir_ref sequence_start(struct lowering *lowering, const struct sequence_value *value)
{
	struct ir *ir = lowering->ir;
	ir_ref pointer = read_pointer(lowering, value);

	if (value->sequence.form != SEQUENCE_SHORT)
		return pointer;

	ir_ref first_byte = read_part(lowering, &value->holder, 0, 1);
	ir_ref address = value_address(lowering, &value->holder);

	return ir_select(ir, is_long(ir, first_byte), pointer,
			 ir_offset(ir, address, (int64_t)value->sequence.element.size));
}

ir_ref sequence_length(struct lowering *lowering, const struct sequence_value *value)
{
	const struct sequence *sequence = &value->sequence;
	struct ir *ir = lowering->ir;

	if (sequence->form == SEQUENCE_SHARED)
		return ir_load(ir,
			       ir_offset(ir, read_pointer(lowering, value), SHARED_LENGTH_OFFSET),
			       CONVENTION_WORD, false);

	ir_ref word = read_part(lowering, &value->holder, sequence->length_offset, CONVENTION_WORD);

	if (sequence->form == SEQUENCE_COUNTED)
		return word;
	if (sequence->form == SEQUENCE_RANGE)
		return ir_operate(ir, IR_DIVIDE,
				  ir_operate(ir, IR_SUBTRACT, word, read_pointer(lowering, value)),
				  ir_constant(ir, sequence->element.size));

	ir_ref first_byte = read_part(lowering, &value->holder, 0, 1);

	return ir_select(ir, is_long(ir, first_byte), word,
			 ir_operate(ir, IR_SHIFT_RIGHT, first_byte, ir_constant(ir, 1)));
}
