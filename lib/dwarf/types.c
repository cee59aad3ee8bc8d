#include "dwarf/types.h"

#include "dwarf/die.h"
#include "dwarf/internal.h"

#define ATTRIBUTE_GO_KIND 0x2900
#define GO_KIND_STRING 24

bool type_peel(Dwarf_Die *type)
{
	for (int depth = 0; depth < DIE_MAX_DEPTH; depth++) {
		int tag = dwarf_tag(type);

		if (tag != DW_TAG_typedef && tag != DW_TAG_const_type &&
		    tag != DW_TAG_atomic_type && tag != DW_TAG_volatile_type &&
		    tag != DW_TAG_restrict_type)
			return true;
		if (!die_type(type, type))
			return false;
	}
	return false;
}

uint64_t subrange_length(Dwarf_Die *range)
{
	return die_number(range, DW_AT_count, die_number(range, DW_AT_upper_bound, UINT64_MAX) + 1);
}

/*
 * Only plain char counts: pointers to signed and unsigned char lead to bytes more often than text.
 */
static bool points_to_text(Dwarf_Die *pointer)
{
	Dwarf_Die target;

	if (!die_type(pointer, &target) || !type_peel(&target))
		return false;

	const char *name = dwarf_diename(&target);

	return dwarf_tag(&target) == DW_TAG_base_type && dwarf_bytesize(&target) == 1 && name &&
	       !strcmp(name, "char");
}

static void declare_number(Dwarf_Die *type, uint64_t encoding, struct variable *out)
{
	const char *name = dwarf_diename(type);
	int size = dwarf_bytesize(type);
	bool fits = size == 1 || size == 2 || size == 4 || size == 8;

	switch (encoding) {
	case DW_ATE_signed:
	case DW_ATE_signed_char:
		out->value.type = SDTRACE_TYPE_SIGNED;
		break;
	case DW_ATE_unsigned:
	case DW_ATE_unsigned_char:
	case DW_ATE_boolean:
	case DW_ATE_UTF:
		break;
	case DW_ATE_float:
		out->value.type = SDTRACE_TYPE_FLOAT;
		fits = fits && size > 1 && !(name && !strcmp(name, "__bf16"));
		break;
	default:
		fits = false;
	}
	if (fits)
		out->value.size = (size_t)size;
	else
		variable_refuse(out, "no field can hold its type, %.60s",
				name ? name : "which has no name");
}

static void declare_enumeration(Dwarf_Die *type, struct variable *out)
{
	Dwarf_Die base;
	bool has_base = die_type(type, &base) && type_peel(&base);

	declare_number(has_base ? &base : type,
		       die_number(has_base ? &base : type, DW_AT_encoding, DW_ATE_signed), out);
}

static void declare_pointer(Dwarf_Die *type, enum sdtrace_type as, struct variable *out)
{
	uint8_t address_size = CONVENTION_WORD;
	Dwarf_Die unit;

	dwarf_diecu(type, &unit, &address_size, NULL);
	out->value.type = as;
	out->value.size = address_size == 4 ? 4 : 8;
}

static void declare_type(Dwarf_Die *type, struct variable *out)
{
	switch (dwarf_tag(type)) {
	case DW_TAG_base_type:
		declare_number(type, die_number(type, DW_AT_encoding, 0), out);
		break;
	case DW_TAG_enumeration_type:
		declare_enumeration(type, out);
		break;
	case DW_TAG_pointer_type:
		declare_pointer(type,
				points_to_text(type) ? SDTRACE_TYPE_STRING : SDTRACE_TYPE_POINTER,
				out);
		break;
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
	case DW_TAG_unspecified_type: /* nullptr_t */
	case DW_TAG_subroutine_type:  /* a func of Go */
		declare_pointer(type, SDTRACE_TYPE_POINTER, out);
		break;
	case DW_TAG_array_type:
		declare_pointer(type, SDTRACE_TYPE_POINTER, out);
		out->is_array = true;
		break;
	case DW_TAG_structure_type:
		out->has_length = die_number(type, ATTRIBUTE_GO_KIND, 0) == GO_KIND_STRING;
		if (out->has_length)
			declare_pointer(type, SDTRACE_TYPE_STRING, out);
		else
			variable_refuse(out, "it is a struct, and a field holds one value");
		break;
	case DW_TAG_class_type:
		variable_refuse(out, "it is a class, and a field holds one value");
		break;
	case DW_TAG_union_type:
		variable_refuse(out, "it is a union, and a field holds one value");
		break;
	default:
		variable_refuse(out, "no field can hold its type");
	}
}

static bool is_pointer(int tag)
{
	return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
	       tag == DW_TAG_rvalue_reference_type;
}

/* The elements of an array of several dimensions are arrays themselves. */
static bool is_flat_array(Dwarf_Die *type)
{
	size_t rank = 0;

	if (dwarf_tag(type) != DW_TAG_array_type)
		return false;
	die_each_child(range, type)
		rank++;
	return rank == 1;
}

static void declare_pointees(Dwarf_Die type, struct variable *out)
{
	for (size_t i = 0; i < POINTEES_MAX; i++) {
		if (!(is_pointer(dwarf_tag(&type)) || is_flat_array(&type)) ||
		    !die_type(&type, &type) || !type_peel(&type))
			return;

		struct variable scalar = {.value.type = SDTRACE_TYPE_UNSIGNED};
		int tag = dwarf_tag(&type);

		if (is_pointer(tag))
			declare_pointer(&type, SDTRACE_TYPE_POINTER, &scalar);
		else if (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type)
			declare_type(&type, &scalar);
		else
			return;
		out->pointees[i] =
			(struct pointee){(uint8_t)scalar.value.type, (uint8_t)scalar.value.size};
	}
}

bool variable_declare(Dwarf_Die *die, struct variable *out)
{
	Dwarf_Die type;
	bool has_type = die_type(die, &type);

	*out = (struct variable){
		.name = dwarf_diename(die),
		.type = has_type ? type_from_die(&type) : (struct type){0},
		.value = {.type = SDTRACE_TYPE_UNSIGNED, .fetch = fetch_constant(0)},
	};
	if (!has_type || !type_peel(&type)) {
		variable_refuse(out, "its type is not known");
		return false;
	}
	declare_type(&type, out);
	declare_pointees(type, out);
	return variable_is_readable(out);
}

static void complete(struct variable *variable, struct fetch fetch, enum fetch_op op)
{
	struct operand *value = &variable->value;
	struct fetch_step step = {op, (uint8_t)value->size, value->type == SDTRACE_TYPE_SIGNED, 0};

	if (fetch_append(&fetch, step))
		value->fetch = fetch;
	else
		variable_refuse(variable, OPTIMISED_OUT);
}

void variable_set_value(struct variable *variable, struct fetch value)
{
	if (variable->is_array)
		variable_refuse(variable, "it is an array, and has no address here");
	else
		complete(variable, value, FETCH_NARROW);
}

void variable_set_address(struct variable *variable, struct fetch address)
{
	complete(variable, address, variable->is_array ? FETCH_NARROW : FETCH_LOAD);
}
