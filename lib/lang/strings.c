#include "lang/strings.h"

#include "ir/compare.h"
#include "lang/numbers.h"
#include "lang/sequences.h"

bool value_is_text(struct lowering *lowering, const struct value *value)
{
	if (value->holding == HELD_AS_TEXT)
		return true;
	if (value->is_address)
		return false;

	struct type_facts target = value_target(value);
	struct sequence sequence;

	if (target.text_unit)
		return value->facts.kind != TYPE_REFERENCE;
	return type_sequence(lowering->scope->object,
			     type_is_borrowed(&value->facts) ? &target : &value->facts,
			     &sequence) &&
	       sequence.is_text;
}

ir_ref value_text(struct lowering *lowering, const struct value *value)
{
	struct value then = *value;

	if (value->shown_text)
		return value->shown_text;
	then.is_from_entry = false;

	ir_ref text =
		then.holding == HELD_AS_TEXT ? then.ref : string_at(lowering, &then, NULL).ref;

	return value->is_from_entry ? ir_entry(lowering->ir, text) : text;
}

/* Where some text or some bytes are. */
struct extent {
	ir_ref address;
	ir_ref length; /* or IR_NONE */
	struct text_form form;
};

static void set_length(struct lowering *lowering, struct extent *extent, const struct value *length)
{
	struct value number = integer_of(lowering, length, "a length");

	extent->length = number.ref;
	extent->form.length_signed = number.facts.is_signed && !number.is_literal;
}

static ir_ref read_extent(struct lowering *lowering, const struct extent *extent)
{
	return ir_text(lowering->ir, current_address(lowering, extent->address), extent->length,
		       extent->form);
}

/* A length with the top bit set is garbage, as in a string that has not been constructed yet. */
static struct extent extent_of(struct lowering *lowering, const struct sequence_value *value)
{
	ir_ref address = sequence_start(lowering, value);

	return (struct extent){
		address,
		sequence_length(lowering, value),
		{.unit = (uint8_t)value->sequence.element.size, .length_signed = true}};
}

static bool holds_text(const struct sequence *sequence)
{
	return sequence->is_text || sequence->element.text_unit ||
	       (sequence->element.kind == TYPE_INTEGER && sequence->element.size == 1);
}

static ir_ref sequence_text(struct lowering *lowering, const struct sequence_value *value,
			    const struct value *length)
{
	struct extent extent = extent_of(lowering, value);
	struct ir *ir = lowering->ir;
	ir_ref own = extent.length;

	if (length) {
		set_length(lowering, &extent, length);

		ir_ref is_less = ir_compare(ir, ORDER_LESS, extent.length,
					    extent.form.length_signed ? IR_SIGNED : IR_UNSIGNED,
					    own, IR_UNSIGNED);

		extent.length = ir_select(ir, is_less, extent.length, own);
		extent.form.length_signed = true;
	}
	return read_extent(lowering, &extent);
}

struct value string_at(struct lowering *lowering, const struct value *value,
		       const struct value *length)
{
	struct sequence_value sequence;

	if (value->holding == HELD_AS_TEXT && !length)
		return *value;
	/* With a length, Go's string is an address like any other. */
	if (value_leads_to_sequence(lowering, value, &sequence) && holds_text(&sequence.sequence) &&
	    !(length && sequence.sequence.is_go_string && !type_is_pointer(&value->facts)))
		return value_of_text(sequence_text(lowering, &sequence, length));

	struct type_facts target = value_target(value);
	struct extent extent = {
		.address = integer_of(lowering, value, "an address").ref,
		.form = {.unit = MAX(target.text_unit, 1), .ends_at_nul = true},
	};

	if (length)
		set_length(lowering, &extent, length);
	else if (value->facts.kind == TYPE_ARRAY && !value->is_open_ended && value->facts.size)
		extent.length = ir_constant(lowering->ir, value->facts.size / extent.form.unit);
	return value_of_text(read_extent(lowering, &extent));
}

struct value bytes_at(struct lowering *lowering, const struct value *value,
		      const struct value *length)
{
	struct ir *ir = lowering->ir;
	struct sequence_value sequence;
	struct extent extent = {0};

	if (!length && value_leads_to_sequence(lowering, value, &sequence) &&
	    sequence.sequence.element.size) {
		extent = extent_of(lowering, &sequence);
		extent.length = ir_operate(ir, IR_MULTIPLY, extent.length,
					   ir_constant(ir, sequence.sequence.element.size));
	} else {
		extent.address = integer_of(lowering, value, "an address").ref;
		if (length)
			set_length(lowering, &extent, length);
		else if (value->facts.kind == TYPE_ARRAY && !value->is_open_ended &&
			 value->facts.size)
			extent.length = ir_constant(ir, value->facts.size);
		else
			extent.length =
				ir_fail(ir, "its type gives no length; write buf(ADDRESS, LENGTH)");
	}
	extent.form.unit = 1;

	struct value bytes = value_of_text(read_extent(lowering, &extent));

	bytes.is_bytes = true;
	return bytes;
}
