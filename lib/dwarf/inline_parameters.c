#include "dwarf/inline_parameters.h"

#include "dwarf/debug_info.h"
#include "dwarf/die.h"
#include "dwarf/internal.h"
#include "dwarf/locations.h"
#include "dwarf/subprogram.h"
#include "dwarf/type_sequences.h"
#include "dwarf/types.h"

/* Presents the inlined copy at a place as a function of its own. False if the place is in none. */
static bool find_copy(struct object *object, const struct code_place *place,
		      struct location_query *query, struct subprogram *copy)
{
	struct subprogram *outer = subprogram_at(object, place->link_address);

	*query = location_query_at(object, outer, place->link_address, place->view);
	*copy = (struct subprogram){.unit = outer ? outer->unit : NULL};
	return outer && dwarf_offdie(dwarf_cu_getdwarf(outer->die.cu), place->frame, &copy->die);
}

bool object_inlined_parameters(struct object *object, const struct code_place *place,
			       struct variables *out)
{
	AUTO_VEC struct parameters parameters = {0};
	struct location_query query;
	struct subprogram copy;

	if (!find_copy(object, place, &query, &copy))
		return true;
	if (!parameters_collect(&copy, &parameters) || !vec_reserve(out, parameters.count))
		return false;
	vec_each(parameter, &parameters) {
		variable_locate(&query, &parameter->located, &out->items[out->count]);
		variable_forgo_callers(&out->items[out->count++]);
	}
	return true;
}

/* A result that is not a scalar may be returned through a hidden first argument. */
static bool has_plain_result(struct subprogram *copy)
{
	struct variable result;
	Dwarf_Die type;

	return !die_type(&copy->die, &type) || !type_peel(&type) ||
	       variable_declare_scalar(&copy->die, &result);
}

static bool is_go_string(struct object *object, struct type type)
{
	struct type_facts facts = type_facts(type);
	struct sequence sequence;

	return type_sequence(object, &facts, &sequence) && sequence.is_go_string;
}

/*
 * Counts arguments as the out-of-line function would, for as long as the parameters are scalars or
 * Go's strings.
 */
static bool find_argument(const struct location_query *query, struct subprogram *copy,
			  const struct parameters *parameters, size_t index, struct variable *out)
{
	if (!has_plain_result(copy))
		return false;
	vec_each(parameter, parameters) {
		struct variable declared;

		if (!variable_declare(&parameter->declared, &declared) ||
		    (declared.is_compound && !is_go_string(query->object, declared.type)))
			return false;
		if (declared.value.type == SDTRACE_TYPE_FLOAT)
			continue;
		if (index == 0) {
			variable_locate(query, &parameter->located, out);
			return true;
		}
		if (declared.is_compound && index == 1)
			return false;
		index -= declared.is_compound ? 2 : 1;
	}
	return false;
}

void object_inlined_argument(struct object *object, const struct code_place *place, size_t index,
			     struct variable *out)
{
	AUTO_VEC struct parameters parameters = {0};
	struct location_query query;
	struct subprogram copy;

	if (find_copy(object, place, &query, &copy) && parameters_collect(&copy, &parameters) &&
	    find_argument(&query, &copy, &parameters, index, out))
		return;
	*out = (struct variable){.value.type = SDTRACE_TYPE_UNSIGNED};
	variable_refuse(out, "an inlined call has no arg%zu; name the parameter", index);
}

/*
 * Whether the parameter gets a newly computed value at the address. Moving to another register does
 * not count, nor does being lost.
 */
static bool is_computed_at(struct object *object, Dwarf_Die *parameter, uint64_t link_address)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr base, start, end;
	Dwarf_Op *ops;
	size_t count;

	if (!location_is_list(parameter) || !dwarf_attr(parameter, DW_AT_location, &attribute))
		return false;
	debug_keep_locations(object, &attribute);
	for (ptrdiff_t at = 0;
	     (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &ops, &count)) > 0;)
		if (start == link_address && count > 0)
			return ops[count - 1].atom == DW_OP_stack_value &&
			       ops->atom != DW_OP_entry_value && ops->atom != DW_OP_GNU_entry_value;
	return false;
}

bool object_inlined_parameter_changes(struct object *object, const struct code_place *place)
{
	struct location_query query;
	struct subprogram copy;

	if (!find_copy(object, place, &query, &copy))
		return false;
	die_each_child(child, &copy.die)
		if (dwarf_tag(&child) == DW_TAG_formal_parameter &&
		    is_computed_at(object, &child, place->link_address))
			return true;
	return false;
}
