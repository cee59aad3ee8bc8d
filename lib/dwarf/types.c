#include "dwarf/types.h"

#include "dwarf/die.h"
#include "dwarf/internal.h"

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

static uint64_t size_of_element(Dwarf_Die *type)
{
	Dwarf_Word size;
	Dwarf_Die target;

	switch (dwarf_tag(type)) {
	case DW_TAG_ptr_to_member_type:
		return die_type(type, &target) && type_peel(&target) &&
				       dwarf_tag(&target) == DW_TAG_subroutine_type
			       ? 2 * CONVENTION_WORD
			       : CONVENTION_WORD;
	case DW_TAG_unspecified_type:
		return CONVENTION_WORD;
	default:
		return dwarf_aggregate_size(type, &size) == 0 ? size : 0;
	}
}

uint64_t array_element_count(Dwarf_Die *array)
{
	uint64_t count = 1;

	die_each_child(range, array)
		count *= subrange_length(&range);
	return count;
}

/* libdw has no size for an array in a unit that dwz made, nor for one of a type unit's class. */
uint64_t type_byte_size(Dwarf_Die *type)
{
	Dwarf_Die element = *type;
	uint64_t count = 1;

	for (size_t depth = 0;
	     dwarf_tag(&element) == DW_TAG_array_type && !dwarf_hasattr(&element, DW_AT_byte_size);
	     depth++) {
		count *= array_element_count(&element);
		if (depth == DIE_MAX_DEPTH || !die_type(&element, &element) || !type_peel(&element))
			return 0;
	}
	return count * size_of_element(&element);
}

/* DWARF 2 gives a member's offset as an expression. */
uint64_t member_byte_offset(Dwarf_Die *member)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset = 0;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_attr(member, DW_AT_data_member_location, &attribute) &&
	    dwarf_formudata(&attribute, &offset) != 0 &&
	    dwarf_getlocation(&attribute, &ops, &count) == 0 && count == 1)
		return ops->number;
	return offset;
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
	out->value.size = (size_t)MAX(size, 0);
	out->is_compound = !fits;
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
	default:
		out->value.size = (size_t)type_byte_size(type);
		out->is_array = dwarf_tag(type) == DW_TAG_array_type;
		out->is_compound = true;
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
	return true;
}

bool variable_declare_scalar(Dwarf_Die *die, struct variable *out)
{
	return variable_declare(die, out) && !out->is_compound;
}

void variable_set_place(struct variable *variable, const struct convention *convention,
			const struct argument_place *place)
{
	variable->storage =
		(struct storage){.kind = STORAGE_PASSED, .passed = {convention, *place}};
}
