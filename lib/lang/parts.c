#include "lang/parts.h"

#include <stdio.h>

#include "base/text.h"
#include "ir/compare.h"
#include "lang/advice.h"
#include "lang/numbers.h"
#include "lang/sequences.h"

#define MAX_POINTERS 8 /* that `.` goes through */

static struct object *searched(const struct lowering *lowering)
{
	return lowering->may_search ? lowering->scope->object : NULL;
}

struct value with_definition(struct lowering *lowering, const struct value *value)
{
	struct value defined = *value;
	enum type_completion completion = type_complete(searched(lowering), &defined.facts);

	return completion == TYPE_IS_COMPLETE
		       ? defined
		       : advise_on_declaration(lowering, &value->facts, completion);
}

static struct value pointee_of(struct lowering *lowering, const struct value *pointer)
{
	return unwrapped(lowering,
			 value_in_memory(value_word(lowering, pointer), value_target(pointer)));
}

/* ---- Rust's enums ---- */

struct variant_test {
	struct lowering *lowering;
	ir_ref tag, holds;
	size_t tag_size;
	size_t untagged;
	bool is_unclear;
};

static ir_ref has_tag(const struct variant_test *test, unsigned int orders, uint64_t tag)
{
	struct ir *ir = test->lowering->ir;

	return ir_compare(ir, orders, test->tag, IR_UNSIGNED,
			  ir_extend(ir, ir_constant(ir, tag), test->tag_size, false), IR_UNSIGNED);
}

static bool rule_out(void *context, const struct member *other)
{
	struct variant_test *test = context;
	struct ir *ir = test->lowering->ir;

	test->is_unclear |= other->role != MEMBER_VARIANT || (other->has_tag && !test->tag);
	test->untagged += !other->has_tag;
	if (other->has_tag && test->tag)
		test->holds = ir_operate(ir, IR_AND, test->holds,
					 has_tag(test, ORDERS_UNEQUAL, other->tag));
	return true;
}

ir_ref holds_variant(struct lowering *lowering, const struct value *outer,
		     const struct member *variant)
{
	struct variant_test test = {.lowering = lowering, .holds = ir_constant(lowering->ir, 1)};
	struct member tag;

	type_has_variants(&outer->facts, &tag);
	test.tag_size = type_facts(tag.type).size;
	if (tag.role != MEMBER_UNPLACED && type_facts(tag.type).kind == TYPE_INTEGER) {
		struct value held =
			value_part(outer, tag.offset, integer_facts(test.tag_size, false));

		test.tag = value_word(lowering, &held);
	}
	if (variant->has_tag && test.tag)
		return has_tag(&test, ORDER_EQUAL, variant->tag);
	type_each_member(&outer->facts, rule_out, &test);
	if (test.is_unclear || test.untagged != 1 || (type_is_known(tag.type) && !test.tag))
		return ir_fail(lowering->ir, "DWARF does not tell which variant the enum holds");
	return test.holds;
}

/* ---- Members ---- */

static struct value virtual_base(struct lowering *lowering, const struct value *outer,
				 const struct member *base)
{
	struct ir *ir = lowering->ir;
	ir_ref address = value_address(lowering, outer);
	ir_ref vtable = ir_load(ir, address, CONVENTION_WORD, false);
	ir_ref offset =
		ir_load(ir, ir_offset(ir, vtable, (int64_t)-base->offset), CONVENTION_WORD, false);

	return value_in_memory(ir_operate(ir, IR_ADD, address, offset), type_facts(base->type));
}

struct value member_of(struct lowering *lowering, const struct value *outer,
		       const struct member *member)
{
	struct value value = value_part(outer, member->offset, type_facts(member->type));
	struct value then = *outer;

	/* What places a member is read when the member is. */
	then.is_from_entry = false;
	switch (member->role) {
	case MEMBER_STATIC:
		return value_mistake(
			NAME_NOT_FOUND,
			ir_fail(lowering->ir, "'%s' is a static member; write %.100s::%s",
				member->name, outer->facts.name ?: "CLASS", member->name));
	case MEMBER_UNPLACED:
		return value_lost(
			ir_fail(lowering->ir, "DWARF places it in a way that is not understood"));
	case MEMBER_VIRTUAL_BASE:
		value = virtual_base(lowering, &then, member);
		value.is_from_entry = outer->is_from_entry;
		return value;
	case MEMBER_VARIANT:
		value_require(lowering, &value, holds_variant(lowering, &then, member),
			      "the enum holds another variant");
		return value;
	default:
		value.bit_offset = member->bit_offset;
		value.bit_size = member->bit_size;
		value.is_open_ended = value.facts.kind == TYPE_ARRAY &&
				      value.facts.count <= (member->is_last ? 1 : 0);
		return value;
	}
}

static struct value follow_path(struct lowering *lowering, struct value value,
				const struct member_path *path)
{
	for (size_t i = 0; i < path->count && !value.is_lost; i++) {
		if (type_is_pointer(&value.facts))
			value = pointee_of(lowering, &value);
		value = member_of(lowering, &value, &path->steps[i]);
	}
	return value;
}

struct value member_named(struct lowering *lowering, const struct value *outer, const char *name)
{
	struct value value = *outer;
	struct member_path path;

	if (outer->is_lost)
		return value_lost(outer->ref);
	for (size_t i = 0; i < MAX_POINTERS && type_is_pointer(&value.facts); i++)
		value = pointee_of(lowering, &value);
	if (!type_has_members(&value.facts))
		return advise_on_type(lowering, outer, "members");
	value = with_definition(lowering, &value);
	if (value.is_lost)
		return value;

	char numbered[SYNTAX_MAX_NAME + sizeof("__")];

	/* Rust calls the members of a tuple __0 and up. */
	snprintf(numbered, sizeof(numbered), "%s%s", is_digit(*name) ? "__" : "", name);

	enum member_search search =
		type_find_member(searched(lowering), &value.facts, numbered, &path);

	if (search == MEMBER_IS_FOUND)
		return follow_path(lowering, value, &path);
	return advise_on_member(lowering, &value.facts, name, search, &path);
}

/* ---- Elements ---- */

#define OUT_OF_RANGE "the index is out of range"

static ir_ref is_below(struct ir *ir, ir_ref index, ir_ref length)
{
	return ir_compare(ir, ORDER_LESS, index, IR_UNSIGNED, length, IR_UNSIGNED);
}

/* `element` has the type, and gets its place. */
static struct value element_at(struct ir *ir, const struct value *element, ir_ref start,
			       ir_ref index)
{
	ir_ref offset = ir_operate(ir, IR_MULTIPLY, index, ir_constant(ir, element->facts.size));

	return value_in_memory(ir_operate(ir, IR_ADD, start, offset), element->facts);
}

static struct value array_element(struct lowering *lowering, const struct value *array,
				  struct value element, const struct value *index)
{
	struct ir *ir = lowering->ir;
	uint64_t count = array->is_open_ended ? 0 : array->facts.count, constant;

	if (index->is_literal && ir_is_constant(ir, index->ref, &constant) && constant < count)
		return value_part(array, constant * element.facts.size, element.facts);
	if (array->is_from_entry)
		return value_mistake(NAME_NOT_FOUND,
				     ir_fail(ir, "an array is not kept from the entry; put the "
						 "index inside entry(), as in entry(a[i])"));
	element = element_at(ir, &element, value_address(lowering, array), index->ref);
	if (count)
		value_require(lowering, &element, is_below(ir, index->ref, ir_constant(ir, count)),
			      OUT_OF_RANGE);
	return element;
}

struct value element_of(struct lowering *lowering, const struct value *outer,
			const struct value *index)
{
	struct value position = integer_of(lowering, index, "an index"), holder = *outer;
	struct ir *ir = lowering->ir;
	struct sequence_value sequence;
	uint64_t constant;

	if (outer->is_lost)
		return value_lost(outer->ref);

	struct type_facts target = value_target(outer);

	bool is_first =
		position.is_literal && ir_is_constant(ir, position.ref, &constant) && !constant;
	bool is_reference = type_is_borrowed(&outer->facts);

	/* A reference stands for what it refers to, and so does a pointer to an array in Go. */
	if (is_reference
		    ? target.kind == TYPE_ARRAY || target.kind == TYPE_POINTER ||
			      type_sequence(lowering->scope->object, &target, &sequence.sequence)
		    : target.kind == TYPE_ARRAY && outer->facts.name && outer->facts.name[0] == '*')
		holder = pointee_of(lowering, outer);
	else if (is_reference && !is_first)
		return advise_on_type(lowering, outer, "elements");

	bool is_sequence = value_is_sequence(lowering, &holder, &sequence);
	struct value element = value_in_memory(IR_NONE, is_sequence ? sequence.sequence.element
								    : value_target(&holder));

	if (element.facts.kind == TYPE_VOID)
		return advise_on_type(lowering, outer, "elements");
	/* The first needs no size, and a string's declaration is enough to show it. */
	if (!is_first || is_sequence)
		element = with_definition(lowering, &element);
	if (element.is_lost)
		return element;
	if (!is_first && !element.facts.size)
		return value_lost(ir_fail(ir,
					  "the size of its elements is not known, as in an array "
					  "of variable length; read at an offset instead"));
	if (holder.facts.kind == TYPE_ARRAY)
		return array_element(lowering, &holder, element, &position);
	if (!is_sequence)
		return element_at(ir, &element, value_word(lowering, &holder), position.ref);
	sequence.sequence.element = element.facts;
	element = element_at(ir, &element, sequence_start(lowering, &sequence), position.ref);
	value_require(lowering, &element,
		      is_below(ir, position.ref, sequence_length(lowering, &sequence)),
		      OUT_OF_RANGE);
	return element;
}
