#include "dwarf/type_layout.h"

#include "base/text.h"
#include "dwarf/die.h"
#include "dwarf/internal.h"
#include "dwarf/types.h"

#define MAX_VISITS 20000 /* nested unions can make the walk exponential */

struct layout_walk {
	const struct unit *unit;
	struct value_layout *layout;
	size_t visits;
	size_t depth;
};

/* Each add_ function returns the alignment of what it added, or 0 if DWARF does not tell enough. */
static uint64_t add_type(struct layout_walk *walk, Dwarf_Die *holder, uint64_t offset);

static bool is_class(int tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static bool is_power_of_two(uint64_t value)
{
	return value && !(value & (value - 1));
}

static uint64_t add_part(struct layout_walk *walk, enum part_kind kind, uint64_t size,
			 uint64_t offset)
{
	struct value_layout *layout = walk->layout;

	if (!is_power_of_two(size) || size > LAYOUT_MAX_SIZE)
		return 0;
	if (offset & (size - 1))
		layout->is_misaligned = true;
	if (layout->size > LAYOUT_MAX_SIZE)
		return size;

	for (size_t i = 0; i < layout->part_count; i++)
		if (layout->parts[i].offset == offset && layout->parts[i].size == size &&
		    layout->parts[i].kind == kind)
			return size;
	if (layout->part_count == ARRAY_SIZE(layout->parts) || offset >= layout->size)
		return 0;
	layout->parts[layout->part_count++] =
		(struct value_part){kind, (uint8_t)size, (uint8_t)offset};
	return size;
}

static uint64_t add_base(struct layout_walk *walk, Dwarf_Die *type, uint64_t offset)
{
	uint64_t encoding = die_number(type, DW_AT_encoding, 0);
	uint64_t size = type_byte_size(type) / (encoding == DW_ATE_complex_float ? 2 : 1);
	const char *name = dwarf_diename(type);
	/* Only the name tells a long double from a float of 128 bits. */
	enum part_kind kind = size > CONVENTION_WORD && !(name && strstr(name, "128"))
				      ? PART_LONG_DOUBLE
				      : PART_FLOAT;

	switch (encoding) {
	case DW_ATE_complex_float:
		walk->layout->is_complex |= walk->depth == 1;
		return add_part(walk, kind, size, offset)
			       ? add_part(walk, kind, size, offset + size)
			       : 0;
	case DW_ATE_float:
		return add_part(walk, kind, size, offset);
	case DW_ATE_decimal_float:
		return add_part(walk, PART_FLOAT, size, offset);
	default:
		return encoding < DW_ATE_lo_user ? add_part(walk, PART_INTEGER, size, offset) : 0;
	}
}

static uint64_t add_array(struct layout_walk *walk, Dwarf_Die *type, uint64_t offset)
{
	Dwarf_Die element;
	uint64_t size = type_byte_size(type), alignment = 1;

	walk->layout->has_array = true;
	if (dwarf_hasattr(type, DW_AT_GNU_vector))
		return add_part(walk, PART_VECTOR, size, offset);
	if (!die_type(type, &element) || !type_peel(&element))
		return 0;

	uint64_t stride = type_byte_size(&element);

	/*
	 * A class that is only declared has no size, but may decide how the whole value is passed.
	 */
	if (stride == 0 && array_element_count(type) > 0)
		return add_type(walk, type, offset);
	/* In a value that is too large for registers, one element tells all that matters. */
	if (walk->layout->size > LAYOUT_MAX_SIZE)
		size = MIN(size, stride);
	for (uint64_t at = 0; alignment && stride && at < size; at += stride)
		alignment = add_type(walk, type, offset + at);
	return alignment;
}

/* Whether a member function is a copy or move constructor. */
static bool is_copier(Dwarf_Die *function, const char *name, const char *class_name)
{
	size_t length = strcspn(class_name, "<"), count = 0;
	bool takes_own_class = false;

	if (strlen(name) != length || strncmp(name, class_name, length) != 0)
		return false;
	die_each_child(parameter, function) {
		Dwarf_Die type;

		if (dwarf_tag(&parameter) != DW_TAG_formal_parameter ||
		    die_flag(&parameter, DW_AT_artificial) || count++ > 0 ||
		    !die_type(&parameter, &type) || !type_peel(&type))
			continue;

		int tag = dwarf_tag(&type);

		if ((tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type) &&
		    die_type(&type, &type) && type_peel(&type) && dwarf_diename(&type))
			takes_own_class = !strcmp(dwarf_diename(&type), class_name);
	}
	return takes_own_class && count == 1;
}

/* gcc does not say how a class is passed, so that is worked out from the class's members. */
static bool forbids_plain_copy(Dwarf_Die *type)
{
	const char *class_name = dwarf_diename(type);
	size_t copiers = 0, deleted = 0;

	die_each_child(member, type) {
		if (die_number(&member, DW_AT_virtuality, DW_VIRTUALITY_none) != DW_VIRTUALITY_none)
			return true;

		const char *name = dwarf_diename(&member);

		if (dwarf_tag(&member) != DW_TAG_subprogram || !name ||
		    die_flag(&member, DW_AT_artificial))
			continue;

		bool copies = class_name && is_copier(&member, name, class_name);
		bool is_deleted = die_flag(&member, DW_AT_deleted);

		if ((copies || name[0] == '~') && !is_deleted &&
		    die_number(&member, DW_AT_defaulted, DW_DEFAULTED_no) != DW_DEFAULTED_in_class)
			return true;
		copiers += copies;
		deleted += copies && is_deleted;
	}
	return copiers > 0 && deleted == copiers;
}

/*
 * gcc leaves a class undefined only if its vtable is elsewhere, and a class with a vtable is passed
 * by reference. clang has other reasons too, so only std::string is assumed there.
 */
static bool undefined_class_is_by_reference(const struct unit *unit, Dwarf_Die *type)
{
	const char *name = dwarf_diename(type);

	if (unit->compiler == COMPILER_GCC && !strstr(unit->producer, "struct-debug"))
		return true;
	return name && starts_with(name, "basic_string<");
}

static uint64_t add_member(struct layout_walk *walk, Dwarf_Die *member, uint64_t offset)
{
	Dwarf_Die type;

	offset += member_byte_offset(member);
	if (!dwarf_hasattr(member, DW_AT_bit_size))
		return add_type(walk, member, offset);
	offset += die_number(member, DW_AT_data_bit_offset, 0) / 8;
	if (!add_part(walk, PART_INTEGER, 1, offset) || !die_type(member, &type) ||
	    !type_peel(&type))
		return 0;
	return type_byte_size(&type);
}

static uint64_t add_class(struct layout_walk *walk, Dwarf_Die *type, uint64_t offset)
{
	uint64_t passing = die_number(type, DW_AT_calling_convention, 0), alignment = 1;
	bool is_undefined = dwarf_hasattr(type, DW_AT_declaration);

	if (is_undefined && !undefined_class_is_by_reference(walk->unit, type))
		return 0;
	if (is_undefined || passing == DW_CC_pass_by_reference ||
	    (passing != DW_CC_pass_by_value && forbids_plain_copy(type))) {
		walk->layout->by_reference = true;
		return CONVENTION_WORD;
	}
	die_each_child(member, type) {
		int tag = dwarf_tag(&member);

		/* Before DWARF 5, a static member is a member that is only declared. */
		if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
		    dwarf_hasattr(&member, DW_AT_declaration))
			continue;

		uint64_t own = add_member(walk, &member, offset);

		if (own == 0 || walk->layout->by_reference)
			return own;
		own = MAX(own, die_number(&member, DW_AT_alignment, 1));
		alignment = MAX(alignment, own);
	}
	if (walk->layout->is_misaligned || type_byte_size(type) % alignment)
		alignment = 1;
	if (walk->depth == 1)
		walk->layout->natural_alignment = alignment;
	return MAX(alignment, die_number(type, DW_AT_alignment, 1));
}

static uint64_t add_peeled(struct layout_walk *walk, Dwarf_Die *type, uint64_t offset)
{
	int tag = dwarf_tag(type);

	if (is_class(tag))
		return add_class(walk, type, offset);
	if (tag == DW_TAG_array_type)
		return add_array(walk, type, offset);
	if (tag == DW_TAG_base_type)
		return add_base(walk, type, offset);
	if (tag == DW_TAG_ptr_to_member_type && type_byte_size(type) > CONVENTION_WORD)
		return add_part(walk, PART_INTEGER, CONVENTION_WORD, offset)
			       ? add_part(walk, PART_INTEGER, CONVENTION_WORD,
					  offset + CONVENTION_WORD)
			       : 0;
	return add_part(walk, PART_INTEGER, type_byte_size(type), offset);
}

static uint64_t add_type(struct layout_walk *walk, Dwarf_Die *holder, uint64_t offset)
{
	Dwarf_Die type;

	if (++walk->visits > MAX_VISITS || walk->depth == DIE_MAX_DEPTH ||
	    !die_type(holder, &type) || !type_peel(&type))
		return 0;
	walk->depth++;

	uint64_t alignment = add_peeled(walk, &type, offset);

	walk->depth--;
	return is_power_of_two(alignment) ? alignment : 0;
}

bool type_layout(Dwarf_Die *die, const struct unit *unit, struct value_layout *out)
{
	struct layout_walk walk = {.unit = unit, .layout = out};
	Dwarf_Die type;

	if (!die_type(die, &type) || !type_peel(&type))
		return false;
	*out = (struct value_layout){.size = type_byte_size(&type)};
	out->alignment = add_type(&walk, die, 0);
	if (!out->natural_alignment)
		out->natural_alignment = out->alignment;
	return out->alignment != 0;
}
