/*
 * Go takes a value apart into its integers and floats, and gives each a register. If they do not
 * all fit, or the value has an array of several elements, all of it goes on the stack, and later
 * values still get the registers that are left. Results start again at the first register.
 *
 * Go's DWARF leaves out blank parameters and the dictionaries of generic functions, though they
 * take their places. But the caller reserves stack for every argument, and the runtime's table says
 * how much, which shows whether any is missing.
 */
#include "dwarf/go_abi.h"

#include "dwarf/die.h"
#include "dwarf/types.h"
#include "elf/go_table.h"

#define MAX_VISITS 20000

struct scalar {
	uint64_t offset, size;
	bool is_float;
};

/* A type, taken apart. */
struct shape {
	uint64_t size, alignment;
	bool has_long_array;
	size_t count; /* of its scalars, of which `scalars` has the first */
	struct scalar scalars[PLACE_MAX_PIECES];
	uint64_t integer_count;
	uint64_t wanted; /* the integer that is looked for, or UINT64_MAX */
	struct scalar found;
	size_t visits;
};

static bool add_type(struct shape *shape, Dwarf_Die *holder, uint64_t offset, size_t depth);

static bool add_scalar(struct shape *shape, struct scalar scalar)
{
	if (shape->count < ARRAY_SIZE(shape->scalars))
		shape->scalars[shape->count] = scalar;
	shape->count++;
	if (!scalar.is_float && shape->integer_count++ == shape->wanted)
		shape->found = scalar;
	shape->alignment = MAX(shape->alignment, scalar.size);
	return scalar.size && scalar.size <= CONVENTION_WORD && !(scalar.size & (scalar.size - 1));
}

static bool add_number(struct shape *shape, Dwarf_Die *type, uint64_t offset)
{
	uint64_t encoding = die_number(type, DW_AT_encoding, 0), size = type_byte_size(type);

	if (encoding != DW_ATE_complex_float)
		return add_scalar(shape, (struct scalar){offset, size, encoding == DW_ATE_float});
	return add_scalar(shape, (struct scalar){offset, size / 2, true}) &&
	       add_scalar(shape, (struct scalar){offset + size / 2, size / 2, true});
}

/* Only the first element is walked, and the one that has the wanted integer. */
static bool add_array(struct shape *shape, Dwarf_Die *type, uint64_t offset, size_t depth)
{
	uint64_t length = array_element_count(type), first = shape->integer_count;
	struct shape before = *shape;

	if (!add_type(shape, type, offset, depth))
		return false;
	if (length == 0) {
		before.alignment = shape->alignment;
		before.visits = shape->visits;
		*shape = before;
		return true;
	}

	uint64_t each = shape->integer_count - first;
	uint64_t index = each && shape->wanted >= first ? (shape->wanted - first) / each : 0;

	shape->has_long_array |= length > 1;
	if (index > 0 && index < length) {
		shape->integer_count = first + index * each;
		if (!add_type(shape, type, offset + type_byte_size(type) / length * index, depth))
			return false;
	}
	shape->integer_count = first + length * each;
	return true;
}

static bool add_type(struct shape *shape, Dwarf_Die *holder, uint64_t offset, size_t depth)
{
	Dwarf_Die type;

	if (++shape->visits > MAX_VISITS || ++depth == DIE_MAX_DEPTH || !die_type(holder, &type) ||
	    !type_peel(&type))
		return false;
	switch (dwarf_tag(&type)) {
	case DW_TAG_base_type:
		return add_number(shape, &type, offset);
	case DW_TAG_pointer_type:
	case DW_TAG_subroutine_type:
		return add_scalar(shape, (struct scalar){offset, CONVENTION_WORD, false});
	case DW_TAG_array_type:
		return add_array(shape, &type, offset, depth);
	case DW_TAG_structure_type:
		die_each_child(member, &type)
			if (dwarf_tag(&member) == DW_TAG_member &&
			    !add_type(shape, &member, offset + member_byte_offset(&member), depth))
				return false;
		return true;
	default:
		return false;
	}
}

static bool shape_of(Dwarf_Die *parameter, uint64_t wanted, struct shape *out)
{
	const char *name = dwarf_diename(parameter);
	struct variable declared;

	*out = (struct shape){.alignment = 1, .wanted = wanted};
	/* "&name" stands for a variable that has moved to the heap, and is not what was passed. */
	if (!variable_declare(parameter, &declared) || (name && name[0] == '&'))
		return false;
	out->size = declared.value.size;
	return out->size <= UINT32_MAX && add_type(out, parameter, 0, 0);
}

bool go_integer_in(Dwarf_Die *parameter, uint64_t index, uint64_t *offset, uint64_t *size)
{
	struct shape shape;
	bool is_known = shape_of(parameter, index, &shape);

	*offset = shape.found.offset;
	*size = shape.found.size;
	return is_known && *size;
}

/* ---- Assignment ---- */

/* A part of the caller's frame. */
struct area {
	uint64_t size;
	uint64_t filled;
};

struct assignment {
	const struct convention *convention;
	struct call_state used;
	struct area stack, spill;
	size_t stack_words;
};

static uint64_t area_take(struct area *area, const struct shape *shape)
{
	uint64_t offset = align_up(area->size, shape->alignment);

	area->size = offset + shape->size;
	area->filled += shape->size;
	return offset;
}

static bool take_registers(struct assignment *assignment, const struct shape *shape,
			   struct argument_place *out)
{
	const struct convention *convention = assignment->convention;
	struct call_state *used = &assignment->used;

	if (shape->size == 0 || shape->size > UINT8_MAX + 1 || shape->has_long_array ||
	    used->integers + shape->integer_count > convention->integers.count ||
	    used->floats + shape->count - shape->integer_count > convention->floats.count)
		return false;
	for (const struct scalar *each = shape->scalars; each < shape->scalars + shape->count;
	     each++)
		place_in_register(each->is_float ? convention->floats.numbers[used->floats++]
						 : convention->integers.numbers[used->integers++],
				  each->offset, each->size, out);
	out->integer_words = (uint8_t)shape->integer_count;
	return true;
}

/*
 * The words on the stack are numbered from 0 here. Once a value cannot be placed, no later one can.
 */
static bool assign(struct assignment *assignment, struct parameters *values, bool are_spilled)
{
	struct shape shape;

	assignment->used = (struct call_state){0};
	vec_each(value, values) {
		if (!shape_of(&value->declared, UINT64_MAX, &shape))
			return false;
		value->is_placed = true;
		value->first_word = assignment->used.integers;
		if (take_registers(assignment, &shape, &value->place)) {
			if (are_spilled)
				area_take(&assignment->spill, &shape);
			continue;
		}
		value->place.in_memory = true;
		value->place.offset = area_take(&assignment->stack, &shape);
		value->first_word = assignment->stack_words;
		assignment->stack_words += shape.integer_count;
	}
	assignment->stack.size = align_up(assignment->stack.size, CONVENTION_WORD);
	return true;
}

bool go_call_place(struct object *object, struct subprogram *subprogram,
		   const struct convention *convention, struct parameters *parameters,
		   struct go_call *out)
{
	struct assignment assignment = {.convention = convention};
	struct go_function function;

	*out = (struct go_call){0};
	if (!results_collect(subprogram, &out->results))
		return false;

	bool is_placed = assign(&assignment, parameters, true);
	uint64_t spill_size = align_up(assignment.spill.size, CONVENTION_WORD);
	bool is_padded = assignment.stack.filled < assignment.stack.size ||
			 assignment.spill.filled < spill_size;

	out->register_words = assignment.used.integers;
	out->word_count = out->register_words + assignment.stack_words;
	vec_each(parameter, parameters)
		parameter->first_word += parameter->place.in_memory ? out->register_words : 0;
	if (assign(&assignment, &out->results, false) && is_placed &&
	    go_function_at(object, subprogram->first.start, &function) &&
	    function.argument_size == assignment.stack.size + spill_size)
		out->fit = is_padded ? GO_FIT_PADDED : GO_FIT_EXACT;
	return true;
}
