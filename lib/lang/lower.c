#include "lang/lower.h"

#include <stdio.h>

#include "arch/dialects.h"
#include "arch/flow.h"
#include "arch/register_names.h"
#include "elf/go.h"
#include "elf/object.h"
#include "ir/compare.h"
#include "lang/advice.h"
#include "lang/numbers.h"
#include "lang/operands.h"
#include "lang/parts.h"
#include "lang/sequences.h"
#include "lang/strings.h"

/* What a value is wanted for, which decides what `*` reads. */
enum purpose {
	FOR_VALUE,
	FOR_ADDRESS, /* it is read through, so it is a whole word, even in a buffer of bytes */
	FOR_PARTS,   /* its members, its elements or its address are taken */
};

static struct value lower(struct lowering *lowering, const struct syntax *node,
			  enum purpose purpose);

static struct value operand(struct lowering *lowering, const struct syntax *node, size_t index)
{
	return lower(lowering, node->operands[index], FOR_VALUE);
}

static struct value boolean(ir_ref word)
{
	return value_of_word(word, TYPE_INTEGER, 1, false);
}

/* ---- Names ---- */

/* Keeps what became of a name, a member or an element. */
static struct value noted(struct lowering *lowering, const struct syntax *node, struct value value)
{
	char reason[512] = "";

	/* What a lost value is made of has had its say. */
	if (value.is_lost && !value.mistake && node->kind != SYNTAX_NAME)
		return value;
	if (value.mistake)
		snprintf(reason, sizeof(reason), "%s", ir_failure(lowering->ir, value.ref));
	ir_note_lookup(lowering->ir, node->use, value.mistake, reason);
	value.mistake = NAME_FOUND;
	return value;
}

/* Another reading has made sense of the names that were looked up since `first`. */
static void pardon_lookups(struct ir *ir, size_t first)
{
	for (size_t i = first; i < ir->lookups.count; i++)
		ir->lookups.items[i].outcome = NAME_FOUND;
}

static struct value variable_named(struct lowering *lowering, const char *name)
{
	struct variable variable;

	lowering->scope->variable(lowering->scope, name, &variable);
	variable.name = name;
	if (variable.lookup != NAME_FOUND && is_context_name(name))
		return value_mistake(variable.lookup,
				     ir_fail(lowering->ir,
					     "no variable '%s' is known here; for the tracer's "
					     "own value, write $%s",
					     name, name));
	return value_of_variable(lowering, &variable);
}

static struct value lower_listed(struct lowering *lowering, const struct syntax *node)
{
	const struct syntax *other = node->operands[0];

	if (other && other->kind != SYNTAX_NAME)
		return lower(lowering, other, FOR_VALUE);
	if (other) {
		struct value variable = variable_named(lowering, other->text);

		if (type_is_known(variable.facts.type))
			return variable;
	}
	return lowering->fields[node->number];
}

static struct value lower_register(struct lowering *lowering, const char *name)
{
	const struct dialect *dialect = object_facts(lowering->scope->object)->dialect;
	size_t size = sizeof(uint64_t);
	struct fetch fetch;

	if (!dialect || !dialect_register(dialect, name, &fetch))
		return value_lost(ir_fail(lowering->ir, "%s has no register %%%s",
					  dialect ? dialect_name(dialect) : "this architecture",
					  name));
	for (size_t i = 0; i < fetch.step_count; i++)
		if (fetch.steps[i].op == FETCH_NARROW)
			size = fetch.steps[i].size;
	return value_of_word(ir_fetch(lowering->ir, &fetch), TYPE_INTEGER, size, false);
}

static struct value lower_context(struct ir *ir, enum ir_context context)
{
	ir_ref ref = ir_context(ir, context);

	if (context == CONTEXT_COMM)
		return value_of_text(ref);
	return value_of_word(ref, TYPE_INTEGER, context == CONTEXT_DURATION ? 8 : 4,
			     context == CONTEXT_ERRNO);
}

static struct value lower_goroutine(struct lowering *lowering)
{
	const struct scope *scope = lowering->scope;
	struct fetch goroutine = flow_goroutine();
	struct ir *ir = lowering->ir;

	if (!object_has_go_convention(scope->object, scope->link_address))
		return value_lost(
			ir_fail(ir, "only functions that are written in Go have a goroutine"));

	uint32_t offset = object_goroutine_id_offset(scope->object);

	if (!offset)
		return value_lost(ir_fail(
			ir, "it is not known where this release of Go keeps a goroutine's number"));
	return value_in_memory(ir_offset(ir, ir_fetch(ir, &goroutine), offset),
			       integer_facts(sizeof(uint64_t), false));
}

static struct value lower_passed(struct lowering *lowering, const struct syntax *node)
{
	const struct scope *scope = lowering->scope;
	struct variable variable;

	(node->kind == SYNTAX_ARGUMENT ? scope->argument : scope->result)(scope, node->number,
									  &variable);
	return value_of_variable(lowering, &variable);
}

static struct value lower_entry(struct lowering *lowering, const struct syntax *node,
				enum purpose purpose)
{
	const struct scope *at_return = lowering->scope;

	if (!at_return->entry)
		return value_lost(ir_fail(lowering->ir, "the start of this call is not known"));
	lowering->scope = at_return->entry;

	struct value value = lower(lowering, node->operands[0], purpose);

	lowering->scope = at_return;
	value.is_from_entry = !value.is_lost && !value.is_literal;
	return value;
}

/* ---- Memory ---- */

/* A variable wins over a global whose name has a dot, as Go's have. */
static struct value lower_member(struct lowering *lowering, const struct syntax *node)
{
	size_t first_lookup = lowering->ir->lookups.count;
	struct value outer = lower(lowering, node->operands[0], FOR_PARTS);
	struct value member = member_named(lowering, &outer, node->text);

	if (member.is_lost && node->dotted) {
		struct value global = variable_named(lowering, node->dotted);

		if (!global.mistake) {
			pardon_lookups(lowering->ir, first_lookup);
			member = global;
		}
	}
	return noted(lowering, node, member);
}

static struct value lower_element(struct lowering *lowering, const struct syntax *node)
{
	struct value outer = lower(lowering, node->operands[0], FOR_PARTS);
	struct value index = operand(lowering, node, 1);

	return noted(lowering, node, element_of(lowering, &outer, &index));
}

static struct value lower_address(struct lowering *lowering, const struct syntax *node)
{
	struct value object = lower(lowering, node->operands[0], FOR_PARTS);
	struct value pointer = value_of_word(value_address(lowering, &object), TYPE_POINTER,
					     pointer_size(lowering), false);

	pointer.target = object.facts;
	pointer.is_address = true;
	pointer.is_lost = object.is_lost;
	return pointer;
}

/* A cast around the `*` gives `type`. Otherwise that is NULL. */
static struct value lower_read(struct lowering *lowering, const struct syntax *node,
			       enum purpose purpose, const struct type_facts *type)
{
	struct value pointer = lower(lowering, node->operands[0], FOR_ADDRESS);
	struct value address = integer_of(lowering, &pointer, "an address");
	struct type_facts target = value_target(&pointer);
	bool is_symbol = pointer.facts.kind == TYPE_ARRAY && !type_is_known(pointer.facts.type);
	bool is_number = target.kind >= TYPE_INTEGER && target.kind <= TYPE_FLOAT;
	bool is_too_wide = target.kind >= TYPE_WIDE_INTEGER;

	if (type)
		return value_in_memory(address.ref, *type);
	if (address.is_lost)
		return address;
	if (is_too_wide && purpose == FOR_VALUE)
		return value_lost(ir_fail(lowering->ir,
					  "no field can hold the type that it points to; "
					  "read a part with a cast, as in u64(*p)"));

	bool is_typed = type_is_pointer(&target) ||
			(purpose == FOR_PARTS ? target.kind != TYPE_VOID
					      : purpose == FOR_VALUE && is_number);
	struct value value = value_in_memory(
		address.ref,
		is_typed && !is_symbol ? target : integer_facts(pointer_size(lowering), false));

	value.is_address = type_is_pointer(&target);
	return value;
}

static struct value lower_cast(struct lowering *lowering, const struct syntax *node)
{
	struct type_facts type = cast_facts(node);

	if (node->operands[0]->kind == SYNTAX_READ)
		return lower_read(lowering, node->operands[0], FOR_VALUE, &type);

	struct value value = operand(lowering, node, 0);

	return number_cast(lowering, &value, type);
}

/*
 * A function that returns an int leaves zeroes above it. So where nothing gives the result a type,
 * the error of a call such as read() would pass for a length of nearly 4 GiB.
 */
static void refuse_negative_int(struct lowering *lowering, struct value *length)
{
	const int64_t most_errors = 4096;
	struct ir *ir = lowering->ir;
	ir_ref distance =
		ir_offset(ir, value_word(lowering, length), most_errors - (INT64_C(1) << 32));

	value_require(lowering, length,
		      ir_compare(ir, ORDER_EQUAL | ORDER_GREATER, distance, IR_UNSIGNED,
				 ir_constant(ir, most_errors), IR_UNSIGNED),
		      "the length is a negative int; without DWARF, write i32(retval)");
}

static struct value lower_data(struct lowering *lowering, const struct syntax *node)
{
	struct value start = lower(lowering, node->operands[0], FOR_ADDRESS), length;

	if (node->operands[1])
		length = operand(lowering, node, 1);
	if (node->operands[1] && node->operands[1]->kind == SYNTAX_RESULT &&
	    !type_is_known(length.facts.type))
		refuse_negative_int(lowering, &length);
	return (node->kind == SYNTAX_STR ? string_at : bytes_at)(
		lowering, &start, node->operands[1] ? &length : NULL);
}

/* ---- Comparisons ---- */

struct enumerator_search {
	const char *name;
	uint64_t value;
	bool is_found;
};

static bool match_enumerator(void *context, const char *name, uint64_t value)
{
	struct enumerator_search *search = context;

	search->is_found = !strcmp(name, search->name);
	search->value = value;
	return !search->is_found;
}

/* Beside an enum, a name that is no variable's is one of the enum's own. */
static struct value lower_beside(struct lowering *lowering, const struct syntax *node,
				 const struct value *other)
{
	if (node->kind != SYNTAX_NAME || other->facts.kind != TYPE_ENUM)
		return lower(lowering, node, FOR_VALUE);

	const char *colon = strrchr(node->text, ':');
	struct enumerator_search search = {.name = colon ? colon + 1 : node->text};
	struct value value = variable_named(lowering, node->text);

	if (value.mistake) {
		type_each_enumerator(&other->facts, match_enumerator, &search);
		value = search.is_found
				? value_of_word(ir_constant(lowering->ir, search.value),
						TYPE_INTEGER, sizeof(uint64_t),
						other->facts.is_signed)
				: advise_on_enumerator(lowering, &other->facts, search.name);
	}
	return noted(lowering, node, value);
}

static bool is_zero(const struct lowering *lowering, const struct value *value)
{
	uint64_t number;

	return value->is_literal && ir_is_constant(lowering->ir, value->ref, &number) && !number;
}

/* Whether a value that is shown as text is its address where it meets this number. */
static bool meets_as_address(struct lowering *lowering, const struct value *text,
			     const struct value *number)
{
	return type_is_pointer(&text->facts) &&
	       (is_zero(lowering, number) || type_is_pointer(&number->facts) ||
		value_target(text).text_unit != 1);
}

static ir_ref compare_values(struct lowering *lowering, const struct syntax *node,
			     const struct value *a, const struct value *b)
{
	bool a_is_text = value_is_text(lowering, a), b_is_text = value_is_text(lowering, b);
	unsigned int orders = (unsigned int)node->number;
	bool is_equality = orders == ORDER_EQUAL || orders == ORDERS_UNEQUAL;
	struct ir *ir = lowering->ir;

	if (a->is_lost || b->is_lost)
		return a->is_lost ? a->ref : b->ref;
	if (a_is_text && b_is_text && is_equality) {
		ir_ref left = value_text(lowering, a);
		ir_ref match =
			ir_match(ir, left, value_text(lowering, b), node->kind == SYNTAX_GLOB);

		return orders == ORDER_EQUAL ? match
					     : ir_compare(ir, ORDER_EQUAL, match, IR_UNSIGNED,
							  ir_constant(ir, 0), IR_UNSIGNED);
	}
	if ((!a_is_text || meets_as_address(lowering, a, b)) &&
	    (!b_is_text || meets_as_address(lowering, b, a)))
		return number_compare(lowering, orders, a, b);
	if (a_is_text && b_is_text)
		return ir_fail(ir, "strings are compared with ==, !=, ~ and !~ only");
	return ir_fail(ir, "this compares a number with a string; str(E) reads a string, and "
			   "hex(E) gives one's address");
}

static struct value lower_comparison(struct lowering *lowering, const struct syntax *node)
{
	const struct syntax *first = node->operands[0], *second = node->operands[1];
	struct value a, b;

	/* In `Food == kind`, only the second side tells what the first is. */
	if (first->kind == SYNTAX_NAME && variable_named(lowering, first->text).mistake) {
		b = lower(lowering, second, FOR_VALUE);
		a = lower_beside(lowering, first, &b);
	} else {
		a = lower(lowering, first, FOR_VALUE);
		b = lower_beside(lowering, second, &a);
	}
	return boolean(compare_values(lowering, node, &a, &b));
}

/* ---- Logic ---- */

ir_ref lower_condition(struct lowering *lowering, const struct syntax *node)
{
	struct value value = lower(lowering, node, FOR_VALUE);

	if (value_is_text(lowering, &value) && !type_is_pointer(&value.facts))
		return ir_fail(lowering->ir,
			       "a string is no condition; compare it with ==, !=, ~ or !~");
	return number_truth(lowering, &value);
}

static struct value lower_logic(struct lowering *lowering, const struct syntax *node)
{
	struct ir *ir = lowering->ir;
	ir_ref a = lower_condition(lowering, node->operands[0]);

	if (node->kind == SYNTAX_NOT)
		return boolean(ir_compare(ir, ORDER_EQUAL, a, IR_UNSIGNED, ir_constant(ir, 0),
					  IR_UNSIGNED));

	ir_ref b = lower_condition(lowering, node->operands[1]);

	return boolean(node->kind == SYNTAX_AND ? ir_select(ir, a, b, ir_constant(ir, 0))
						: ir_select(ir, a, ir_constant(ir, 1), b));
}

static struct value lower_choice(struct lowering *lowering, const struct syntax *node,
				 enum purpose purpose)
{
	ir_ref condition = lower_condition(lowering, node->operands[0]);
	struct value a = lower(lowering, node->operands[1], purpose);
	struct value b = lower(lowering, node->operands[2], purpose);
	bool a_is_text = value_is_text(lowering, &a), b_is_text = value_is_text(lowering, &b);
	struct ir *ir = lowering->ir;

	/* A choice of addresses reads only one of the strings. */
	if ((!a_is_text && !b_is_text) ||
	    (type_is_pointer(&a.facts) && type_is_pointer(&b.facts) && !a.is_from_entry &&
	     !b.is_from_entry && value_target(&a).type.entry == value_target(&b).type.entry))
		return number_choose(lowering, condition, &a, &b);
	if ((!a_is_text && !a.is_lost) || (!b_is_text && !b.is_lost))
		return value_lost(ir_fail(ir, "this chooses between a number and a string; str(E) "
					      "reads a string, and hex(E) gives one's address"));

	ir_ref first = a_is_text ? value_text(lowering, &a) : a.ref;
	ir_ref second = b_is_text ? value_text(lowering, &b) : b.ref;
	struct value chosen = value_of_text(ir_select(ir, condition, first, second));

	chosen.is_bytes = a.is_bytes || b.is_bytes;
	return chosen;
}

/* ---- The rest ---- */

static struct value literal(struct ir *ir, uint64_t bits, enum ir_kind kind)
{
	struct value value =
		value_of_word(ir_constant(ir, bits), kind == IR_DOUBLE ? TYPE_FLOAT : TYPE_INTEGER,
			      sizeof(uint64_t), kind == IR_SIGNED);

	value.is_literal = true;
	return value;
}

static struct value lower_arithmetic(struct lowering *lowering, const struct syntax *node,
				     enum purpose purpose)
{
	enum ir_operator how = (enum ir_operator)node->number;
	bool moves_address = purpose == FOR_ADDRESS && how <= IR_SUBTRACT &&
			     syntax_is_integer_literal(node->operands[1]);
	struct value a =
		lower(lowering, node->operands[0], moves_address ? FOR_ADDRESS : FOR_VALUE);
	struct value b = operand(lowering, node, 1);

	return number_operate(lowering, how, &a, &b);
}

static struct value lower_unary(struct lowering *lowering, const struct syntax *node)
{
	struct value a = operand(lowering, node, 0);
	struct ir *ir = lowering->ir;

	if (node->kind == SYNTAX_HEX)
		return number_in_hex(lowering, &a);
	if (node->kind == SYNTAX_NEGATE)
		return number_negate(lowering, &a);
	if (node->kind == SYNTAX_SYMBOL)
		return value_of_text(ir_symbol(ir, integer_of(lowering, &a, "an address").ref));

	struct value ones = literal(ir, UINT64_MAX, a.facts.is_signed ? IR_SIGNED : IR_UNSIGNED);

	return number_operate(lowering, IR_XOR, &a, &ones);
}

static struct value lower_node(struct lowering *lowering, const struct syntax *node,
			       enum purpose purpose)
{
	struct ir *ir = lowering->ir;

	switch (node->kind) {
	case SYNTAX_NUMBER:
		return literal(ir, node->number, node->number_kind);
	case SYNTAX_STRING:
	case SYNTAX_QUOTED:
		return value_of_text(ir_literal(ir, node->text, node->size));
	case SYNTAX_NAME:
		return noted(lowering, node, variable_named(lowering, node->text));
	case SYNTAX_LISTED:
		return lower_listed(lowering, node);
	case SYNTAX_ARGUMENT:
	case SYNTAX_RESULT:
		return lower_passed(lowering, node);
	case SYNTAX_REGISTER:
		return lower_register(lowering, node->text);
	case SYNTAX_CONTEXT:
		return lower_context(ir, (enum ir_context)node->number);
	case SYNTAX_GOROUTINE:
		return lower_goroutine(lowering);
	case SYNTAX_MEMBER:
		return lower_member(lowering, node);
	case SYNTAX_ELEMENT:
		return lower_element(lowering, node);
	case SYNTAX_ADDRESS:
		return lower_address(lowering, node);
	case SYNTAX_READ:
		return lower_read(lowering, node, purpose, NULL);
	case SYNTAX_ARITHMETIC:
		return lower_arithmetic(lowering, node, purpose);
	case SYNTAX_COMPARE:
	case SYNTAX_GLOB:
		return lower_comparison(lowering, node);
	case SYNTAX_NOT:
	case SYNTAX_AND:
	case SYNTAX_OR:
		return lower_logic(lowering, node);
	case SYNTAX_CHOICE:
		return lower_choice(lowering, node, purpose);
	case SYNTAX_CAST:
		return lower_cast(lowering, node);
	case SYNTAX_STR:
	case SYNTAX_BUF:
		return lower_data(lowering, node);
	case SYNTAX_ENTRY:
		return lower_entry(lowering, node, purpose);
	case SYNTAX_NEGATE:
	case SYNTAX_COMPLEMENT:
	case SYNTAX_HEX:
	case SYNTAX_SYMBOL:
		break;
	}
	return lower_unary(lowering, node);
}

static struct value lower(struct lowering *lowering, const struct syntax *node,
			  enum purpose purpose)
{
	return unwrapped(lowering, lower_node(lowering, node, purpose));
}

struct value lower_expression(struct lowering *lowering, const struct syntax *node)
{
	return lower(lowering, node, FOR_VALUE);
}
