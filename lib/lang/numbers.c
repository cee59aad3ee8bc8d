#include "lang/numbers.h"

#include "ir/compare.h"
#include "ir/operators.h"
#include "lang/sequences.h"

#define WORD sizeof(uint64_t)

static ir_ref explain_no_number(struct ir *ir, const struct value *value)
{
	const struct type_facts *facts = &value->facts;

	if (value->holding == HELD_AS_TEXT)
		return ir_failure(ir, value->ref)
			       ? value->ref
			       : ir_fail(ir, "it is a string, and a number is needed here");
	if (type_has_members(facts))
		return ir_fail(ir,
			       "it is a %s, and a number is needed here; name one of its members",
			       facts->kind == TYPE_UNION ? "union" : "struct");
	if (facts->kind == TYPE_WIDE_INTEGER)
		return ir_fail(
			ir,
			"it is %llu bytes wide, and a value has at most 8; take a part with a "
			"cast, as in u64(x) and u64(x >> 64)",
			(unsigned long long)facts->size);
	if (!type_is_known(facts->type))
		return ir_fail(ir, "no field can hold its type, which is %llu bytes wide",
			       (unsigned long long)facts->size);
	return ir_fail(ir, "no field can hold its type, %s", type_name(facts->type).text);
}

struct value number_of(struct lowering *lowering, const struct value *value)
{
	struct value number = value_of_word(IR_NONE, TYPE_POINTER, pointer_size(lowering), false);
	struct sequence_value sequence;

	if (value->is_lost)
		return value_lost(value->ref);
	if (type_is_scalar(&value->facts)) {
		number.facts = value->facts;
		number.target = value->target;
		number.is_literal = value->is_literal;
		number.ref = value_word(lowering, value);
	} else if (value->facts.kind == TYPE_ARRAY) {
		number.ref = value_address(lowering, value);
	} else if (value_is_sequence(lowering, value, &sequence)) {
		number.ref = sequence_start(lowering, &sequence);
	} else {
		return value_lost(explain_no_number(lowering->ir, value));
	}
	return number;
}

struct value integer_of(struct lowering *lowering, const struct value *value, const char *use)
{
	struct value number = number_of(lowering, value);

	if (number.facts.kind != TYPE_FLOAT)
		return number;
	return value_lost(ir_failure(lowering->ir, number.ref)
				  ? number.ref
				  : ir_fail(lowering->ir,
					    "the argument is a float here, and cannot be %s", use));
}

/* ---- One operand ---- */

struct type_facts cast_facts(const struct syntax *cast)
{
	struct type_facts facts = integer_facts(cast->size, cast->number_kind == IR_SIGNED);

	if (ir_kind_is_float(cast->number_kind))
		facts.kind = TYPE_FLOAT;
	return facts;
}

/*
 * A cast takes the first bytes of what no word holds, but the bytes of a long double are no double.
 */
static bool has_first_bytes(struct lowering *lowering, const struct value *value,
			    struct type_facts to)
{
	const struct type_facts *facts = &value->facts;
	struct sequence_value sequence;

	if (facts->kind == TYPE_WIDE_INTEGER ||
	    (facts->kind == TYPE_OTHER && to.kind != TYPE_FLOAT))
		return true;
	return type_has_members(facts) && !value_is_sequence(lowering, value, &sequence);
}

struct value number_cast(struct lowering *lowering, const struct value *value, struct type_facts to)
{
	struct value number;

	if (!has_first_bytes(lowering, value, to)) {
		number = number_of(lowering, value);
		if (to.kind == TYPE_FLOAT && number.facts.kind == TYPE_FLOAT)
			return number;
		number.ref = ir_extend(lowering->ir, number.ref, to.size, to.is_signed);
	} else if (to.size > value->facts.size || value->bit_size) {
		number.ref = ir_fail(lowering->ir,
				     "it does not have the %zu whole bytes that the cast takes",
				     (size_t)to.size);
	} else {
		number = value_part(value, 0, to);
		number.ref = value_word(lowering, &number);
	}
	return value_of_word(number.ref, to.kind, to.size, to.is_signed);
}

struct value number_in_hex(struct lowering *lowering, const struct value *value)
{
	struct value number = number_of(lowering, value);

	if (number.facts.is_signed)
		number.ref = ir_extend(lowering->ir, number.ref, number.facts.size, false);
	return value_of_word(number.ref, TYPE_POINTER, number.facts.size, false);
}

struct value number_negate(struct lowering *lowering, const struct value *value)
{
	struct value number = number_of(lowering, value);
	struct ir *ir = lowering->ir;
	size_t size = number.facts.size;

	if (number.facts.kind == TYPE_FLOAT)
		return value_of_word(ir_operate(ir, IR_XOR, number.ref,
						ir_constant(ir, UINT64_C(1) << (8 * size - 1))),
				     TYPE_FLOAT, size, false);
	return value_of_word(ir_operate(ir, IR_SUBTRACT, ir_constant(ir, 0), number.ref),
			     TYPE_INTEGER, WORD, true);
}

/* ---- Two operands ---- */

static bool is_negative_literal(const struct lowering *lowering, const struct value *number)
{
	uint64_t bits;

	return number->is_literal && number->facts.is_signed &&
	       ir_is_constant(lowering->ir, number->ref, &bits) && (int64_t)bits < 0;
}

/*
 * A literal goes along with the other operand. Otherwise a result is signed if an operand is,
 * unless the other needs all 64 bits, as in C.
 */
static bool result_is_signed(const struct lowering *lowering, const struct value *a,
			     const struct value *b)
{
	if (a->is_literal != b->is_literal)
		return (a->is_literal ? b : a)->facts.is_signed ||
		       is_negative_literal(lowering, a->is_literal ? a : b);
	if (a->facts.is_signed == b->facts.is_signed)
		return a->facts.is_signed;
	return (a->facts.is_signed ? b : a)->facts.size < WORD;
}

/* `x >> 64` is the upper half of a wide integer, for a cast to take. */
static bool shift_wide(struct lowering *lowering, const struct value *a, const struct value *b,
		       struct value *out)
{
	uint64_t count;

	if (a->facts.kind != TYPE_WIDE_INTEGER || a->bit_size || !b->is_literal ||
	    !ir_is_constant(lowering->ir, b->ref, &count) || count % 8 ||
	    count / 8 >= a->facts.size)
		return false;

	struct type_facts rest = integer_facts(a->facts.size - count / 8, a->facts.is_signed);

	if (rest.size > WORD || __builtin_popcountl(rest.size) != 1)
		rest.kind = TYPE_WIDE_INTEGER;
	*out = value_part(a, count / 8, rest);
	return true;
}

static struct value operand_of(struct lowering *lowering, enum ir_operator how,
			       const struct value *value)
{
	return how > IR_DIVIDE ? integer_of(lowering, value, "used with this operator")
			       : number_of(lowering, value);
}

struct value number_operate(struct lowering *lowering, enum ir_operator how, const struct value *a,
			    const struct value *b)
{
	struct value result;

	if (how == IR_SHIFT_RIGHT && shift_wide(lowering, a, b, &result))
		return result;

	struct value left = operand_of(lowering, how, a);
	struct value right = operand_of(lowering, how, b);

	if (left.facts.kind == TYPE_FLOAT || right.facts.kind == TYPE_FLOAT)
		return value_of_word(ir_arithmetic(lowering->ir, how, left.ref, value_kind(&left),
						   right.ref, value_kind(&right)),
				     TYPE_FLOAT, sizeof(double), false);

	/* An address stays one when it is moved or masked, and two are a signed distance apart. */
	bool left_points = type_is_pointer(&left.facts),
	     right_points = type_is_pointer(&right.facts);
	bool is_distance = how == IR_SUBTRACT && left_points && right_points;
	bool is_address = (left_points || right_points) && !is_distance &&
			  (how <= IR_SUBTRACT || (how >= IR_AND && how <= IR_XOR));
	bool is_signed =
		how >= IR_SHIFT_LEFT
			? left.facts.is_signed
			: is_distance || (!is_address && result_is_signed(lowering, &left, &right));
	enum ir_kind kind = is_signed ? IR_SIGNED : IR_UNSIGNED;

	result = value_of_word(ir_arithmetic(lowering->ir, how, left.ref, kind, right.ref, kind),
			       is_address ? TYPE_POINTER : TYPE_INTEGER, WORD, is_signed);
	result.is_literal = left.is_literal && right.is_literal;
	result.is_lost = left.is_lost || right.is_lost;
	return result;
}

ir_ref number_compare(struct lowering *lowering, unsigned int orders, const struct value *a,
		      const struct value *b)
{
	struct value left = number_of(lowering, a);
	struct value right = number_of(lowering, b);

	return ir_compare(lowering->ir, orders, left.ref, value_kind(&left), right.ref,
			  value_kind(&right));
}

ir_ref number_truth(struct lowering *lowering, const struct value *value)
{
	struct value number = number_of(lowering, value);
	struct ir *ir = lowering->ir;

	if (number.facts.kind != TYPE_FLOAT)
		return ir_truth(ir, number.ref);
	return ir_compare(ir, ORDERS_UNEQUAL, number.ref, value_kind(&number), ir_constant(ir, 0),
			  IR_UNSIGNED);
}

static ir_ref as_double(struct ir *ir, const struct value *number)
{
	if (value_kind(number) == IR_DOUBLE)
		return number->ref;
	return ir_arithmetic(ir, IR_MULTIPLY, number->ref, value_kind(number),
			     ir_constant(ir, bits_of_double(1)), IR_DOUBLE);
}

static bool have_one_type(const struct value *a, const struct value *b)
{
	if (type_is_pointer(&a->facts) && type_is_pointer(&b->facts))
		return a->facts.size == b->facts.size &&
		       value_target(a).type.entry == value_target(b).type.entry &&
		       a->target.kind == b->target.kind;
	return a->facts.type.entry == b->facts.type.entry && a->facts.kind == b->facts.kind &&
	       a->facts.size == b->facts.size && a->facts.is_signed == b->facts.is_signed;
}

struct value number_choose(struct lowering *lowering, ir_ref condition, const struct value *a,
			   const struct value *b)
{
	struct value left = number_of(lowering, a);
	struct value right = number_of(lowering, b);
	struct ir *ir = lowering->ir;
	struct value result = left.is_lost ? right : left;

	if (left.is_lost || right.is_lost || have_one_type(&left, &right)) {
		result.is_literal = false;
	} else if (left.facts.kind == TYPE_FLOAT || right.facts.kind == TYPE_FLOAT) {
		result = value_of_word(IR_NONE, TYPE_FLOAT, sizeof(double), false);
		left.ref = as_double(ir, &left);
		right.ref = as_double(ir, &right);
	} else if (type_is_pointer(&left.facts) || type_is_pointer(&right.facts)) {
		result = value_of_word(IR_NONE, TYPE_POINTER, WORD, false);
	} else {
		result = value_of_word(IR_NONE, TYPE_INTEGER, WORD,
				       result_is_signed(lowering, &left, &right));
	}
	result.ref = ir_select(ir, condition, left.ref, right.ref);
	return result;
}
