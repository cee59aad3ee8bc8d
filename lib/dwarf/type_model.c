#include "dwarf/type_model.h"

#include "base/cursor.h"
#include "base/text.h"
#include "dwarf/die.h"
#include "dwarf/types.h"

static bool is_alias(int tag)
{
	return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_atomic_type ||
	       tag == DW_TAG_volatile_type || tag == DW_TAG_restrict_type;
}

/*
 * Only the name tells, since C has wchar_t as a typedef. Signed and unsigned char hold bytes more
 * often than text.
 */
static bool names_wide_character(const char *name)
{
	return name && (!strcmp(name, "wchar_t") || !strcmp(name, "char16_t") ||
			!strcmp(name, "char32_t") || !strcmp(name, "char8_t"));
}

static uint64_t address_size(Dwarf_Die *die)
{
	uint8_t size = CONVENTION_WORD;
	Dwarf_Die unit;

	dwarf_diecu(die, &unit, &size, NULL);
	return size == 4 ? 4 : 8;
}

static void describe_number(Dwarf_Die *die, uint64_t encoding, struct type_facts *out)
{
	uint64_t size = die_number(die, DW_AT_byte_size, 0);
	bool fits = size == 1 || size == 2 || size == 4 || size == 8;

	out->size = size;
	out->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	if (out->is_signed || encoding == DW_ATE_unsigned || encoding == DW_ATE_unsigned_char ||
	    encoding == DW_ATE_boolean || encoding == DW_ATE_UTF)
		out->kind = fits ? TYPE_INTEGER : size > 8 ? TYPE_WIDE_INTEGER : TYPE_OTHER;
	else if (encoding == DW_ATE_float && fits && size > 1 &&
		 !(out->name && !strcmp(out->name, "__bf16")))
		out->kind = TYPE_FLOAT;
}

static void describe_enum(Dwarf_Die *die, struct type_facts *out)
{
	Dwarf_Die base;

	if (!die_type(die, &base) || !type_peel(&base))
		base = *die;
	describe_number(&base, die_number(&base, DW_AT_encoding, DW_ATE_signed), out);
	if (out->kind == TYPE_INTEGER)
		out->kind = TYPE_ENUM;
}

static struct type_facts describe(struct type type, size_t depth);

static void describe_array(Dwarf_Die *die, size_t depth, struct type_facts *out)
{
	uint64_t elements = 1;
	uint32_t dimension = 0;
	Dwarf_Die element;

	/* Fortran and Ada have arrays that are not laid out as C's are. */
	if (dwarf_hasattr(die, DW_AT_data_location) || dwarf_hasattr(die, DW_AT_bit_stride) ||
	    die_number(die, DW_AT_ordering, DW_ORD_row_major) != DW_ORD_row_major ||
	    !die_type(die, &element))
		return;
	die_each_child(range, die) {
		if (die_number(&range, DW_AT_lower_bound, 0))
			return;
		if (dimension == out->type.dimension)
			out->count = subrange_length(&range);
		if (dimension++ >= out->type.dimension &&
		    __builtin_mul_overflow(elements, subrange_length(&range), &elements))
			elements = 0;
	}
	out->kind = TYPE_ARRAY;
	if (!out->count ||
	    __builtin_mul_overflow(elements, describe(type_from_die(&element), depth + 1).size,
				   &out->size))
		out->size = 0;
}

static void describe_peeled(Dwarf_Die *die, size_t depth, struct type_facts *out)
{
	int tag = dwarf_tag(die);

	out->kind = TYPE_OTHER;
	switch (tag) {
	case DW_TAG_base_type:
		describe_number(die, die_number(die, DW_AT_encoding, 0), out);
		break;
	case DW_TAG_enumeration_type:
		describe_enum(die, out);
		break;
	case DW_TAG_pointer_type:
	case DW_TAG_unspecified_type: /* nullptr_t */
	case DW_TAG_subroutine_type:  /* a func of Go */
		out->kind = TYPE_POINTER;
		out->size = address_size(die);
		break;
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		out->kind = TYPE_REFERENCE;
		out->size = address_size(die);
		break;
	case DW_TAG_array_type:
		describe_array(die, depth, out);
		break;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		out->kind = tag == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT;
		out->is_declaration = dwarf_hasattr(die, DW_AT_declaration);
		out->size = out->is_declaration ? 0 : die_number(die, DW_AT_byte_size, 0);
		break;
	default:
		out->size = die_number(die, DW_AT_byte_size, 0);
	}
}

static struct type_facts describe(struct type type, size_t depth)
{
	struct type_facts facts = {0};
	Dwarf_Die die = type_die(type);
	bool is_character = false;

	if (!type_is_known(type))
		return facts;
	for (;; depth++) {
		const char *name = dwarf_diename(&die);

		facts.name = name ? name : facts.name;
		is_character |= names_wide_character(name);
		if (depth >= DIE_MAX_DEPTH)
			return facts;
		if (!is_alias(dwarf_tag(&die)))
			break;
		if (!die_type(&die, &die))
			return facts;
	}
	facts.type = type_from_die(&die);
	facts.type.dimension = type.dimension;
	describe_peeled(&die, depth, &facts);
	is_character |= facts.size == 1 && facts.name && !strcmp(facts.name, "char");
	if (is_character && facts.kind == TYPE_INTEGER && facts.size <= 4)
		facts.text_unit = (uint8_t)facts.size;
	return facts;
}

struct type_facts type_facts(struct type type)
{
	return describe(type, 0);
}

struct type type_target(const struct type_facts *facts)
{
	Dwarf_Die die = type_die(facts->type), target;
	struct type inner = facts->type;
	uint32_t rank = 0;

	if (!type_is_known(facts->type) || dwarf_tag(&die) == DW_TAG_subroutine_type)
		return (struct type){0};
	if (facts->kind == TYPE_ARRAY)
		die_each_child(range, &die)
			rank++;
	if (++inner.dimension < rank)
		return inner;
	if (!die_type(&die, &target))
		return (struct type){0};

	/* What a pointer to a function leads to is no value. */
	Dwarf_Die peeled = target;
	bool is_code = type_peel(&peeled) && dwarf_tag(&peeled) == DW_TAG_subroutine_type &&
		       !dwarf_hasattr(&peeled, DW_AT_byte_size);

	return is_code ? (struct type){0} : type_from_die(&target);
}

/* ---- Names ---- */

static void append(struct type_name *name, const char *text)
{
	size_t used = strlen(name->text);

	snprintf(name->text + used, sizeof(name->text) - used, "%s", text);
}

static void append_type(struct type_name *name, Dwarf_Die *die, uint32_t dimension, size_t depth);

static void append_target(struct type_name *name, Dwarf_Die *die, size_t depth)
{
	Dwarf_Die target;

	if (depth < DIE_MAX_DEPTH && die_type(die, &target))
		append_type(name, &target, 0, depth + 1);
	else
		append(name, "void");
}

static void append_dimensions(struct type_name *name, Dwarf_Die *array, uint32_t first)
{
	uint32_t dimension = 0;

	die_each_child(range, array) {
		char bound[24] = "[]";

		if (subrange_length(&range))
			snprintf(bound, sizeof(bound), "[%llu]",
				 (unsigned long long)subrange_length(&range));
		if (dimension++ >= first)
			append(name, bound);
	}
}

static const char *keyword_of(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);

	return tag == DW_TAG_union_type		? "union "
	       : tag == DW_TAG_enumeration_type ? "enum "
	       : tag == DW_TAG_structure_type	? "struct "
	       : tag == DW_TAG_class_type	? "class "
						: "";
}

/* A unit that dwz has made names no language. */
static bool is_in_c(Dwarf_Die *die)
{
	Dwarf_Die unit;

	return dwarf_diecu(die, &unit, NULL, NULL) &&
	       (dwarf_srclang(&unit) <= 0 || language_is_c(dwarf_srclang(&unit)));
}

static void append_type(struct type_name *name, Dwarf_Die *die, uint32_t dimension, size_t depth)
{
	const char *own = dwarf_diename(die);
	int tag = dwarf_tag(die);
	Dwarf_Die target;

	if (own || *keyword_of(die)) {
		append(name, !own || is_in_c(die) ? keyword_of(die) : "");
		append(name, own ? own : "{...}");
		return;
	}

	bool after_pointer = die_type(die, &target) && dwarf_tag(&target) == DW_TAG_pointer_type;

	if (tag == DW_TAG_const_type && !after_pointer)
		append(name, "const ");
	append_target(name, die, depth);
	if (tag == DW_TAG_pointer_type)
		append(name, after_pointer ? "*" : " *");
	else if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
		append(name, tag == DW_TAG_reference_type ? " &" : " &&");
	else if (tag == DW_TAG_array_type)
		append_dimensions(name, die, dimension);
	else if (tag == DW_TAG_subroutine_type)
		append(name, " ()");
}

struct type_name type_name(struct type type)
{
	struct type_name name = {""};
	Dwarf_Die die = type_die(type);

	if (type_is_known(type))
		append_type(&name, &die, type.dimension, 0);
	else
		append(&name, "void");
	return name;
}

/* ---- Enums ---- */

void type_each_enumerator(const struct type_facts *facts, enumerator_visitor *visit, void *context)
{
	Dwarf_Die die = type_die(facts->type);

	if (facts->kind != TYPE_ENUM)
		return;
	die_each_child(child, &die) {
		const char *name = dwarf_diename(&child);
		Dwarf_Attribute attribute;
		Dwarf_Word value;

		/* libdw gives a signed form's value as its bits. */
		if (dwarf_tag(&child) == DW_TAG_enumerator && name &&
		    dwarf_formudata(dwarf_attr(&child, DW_AT_const_value, &attribute), &value) ==
			    0 &&
		    !visit(context, name, extend(value, facts->size, facts->is_signed)))
			return;
	}
}
