#include "dwarf/locations.h"

#include "dwarf/debug_info.h"
#include "dwarf/debug_section.h"
#include "dwarf/die.h"
#include "dwarf/expression.h"
#include "dwarf/internal.h"
#include "dwarf/prologue.h"
#include "dwarf/subprogram.h"
#include "dwarf/types.h"
#include "elf/function_convention.h"

struct ops {
	Dwarf_Op *items;
	size_t count;
};

static bool is_split(Dwarf_Die *die)
{
	uint8_t kind;

	return dwarf_cu_info(die->cu, NULL, &kind, NULL, NULL, NULL, NULL, NULL) == 0 &&
	       kind == DW_UT_split_compile;
}

/*
 * Several statements may start at one address, and change a variable without any code. gcc then
 * gives each entry of a list a pair of views: the statements that it starts and ends at.
 */
static struct cursor views_of(const struct location_query *query, Dwarf_Die *die)
{
	struct cursor views = {.failed = true};
	Dwarf_Attribute attribute;
	Dwarf_Word offset;
	Dwarf_Half version;
	uint8_t offset_size;

	if (query->view == VIEW_LAST || !dwarf_attr(die, DW_AT_GNU_locviews, &attribute) ||
	    dwarf_formudata(&attribute, &offset) != 0 ||
	    dwarf_cu_info(die->cu, &version, NULL, NULL, NULL, NULL, NULL, &offset_size) != 0)
		return views;
	debug_keep_locations(query->object, &attribute);
	views = debug_section(dwarf_cu_getdwarf(die->cu),
			      version < 5 ? "debug_loc" : "debug_loclists");
	/* In a split unit, gcc counts from the end of the section's header. */
	if (version >= 5 && is_split(die))
		cursor_take(&views, offset_size == 8 ? 20 : 12);
	cursor_take(&views, offset);
	return views;
}

static bool find_in_list(const struct location_query *query, Dwarf_Die *die,
			 Dwarf_Attribute *attribute, struct ops *out)
{
	struct cursor views = views_of(query, die);
	uint64_t here = query->link_address;
	Dwarf_Addr base, start, end;
	ptrdiff_t at = 0;
	bool has_lengths = is_split(die);

	debug_keep_locations(query->object, attribute);
	while ((query->as_passed || !views.failed || has_lengths) &&
	       (at = dwarf_getlocations(attribute, at, &base, &start, &end, &out->items,
					&out->count)) > 0) {
		uint64_t first_view = cursor_uleb128(&views), end_view = cursor_uleb128(&views);

		/* gcc writes -1 for the length of an entry that covers only a call's last byte. */
		if (has_lengths && (uint32_t)(end - start) == UINT32_MAX)
			end = start + 1;
		if (query->as_passed && start == here)
			return true;
		if ((start < here || (start == here && first_view <= query->view)) &&
		    (here < end || (here == end && query->view < end_view)))
			return true;
	}
	/* libdw gives up on a list at an operation that it does not know, even in another entry. */
	return !query->as_passed && !has_lengths && (views.failed || at < 0) &&
	       dwarf_getlocation_addr(attribute, here, &out->items, &out->count, 1) == 1;
}

/* Narrows an expression to the piece that starts at `*offset`, if it is in pieces. */
static bool select_piece(struct ops *ops, size_t *offset, size_t size)
{
	uint64_t position = 0;
	size_t first = 0;

	for (size_t i = 0; i < ops->count; i++) {
		if (ops->items[i].atom != DW_OP_piece)
			continue;
		if (position == *offset) {
			bool is_whole = ops->items[i].number >= size;

			*ops = (struct ops){ops->items + first, i - first};
			*offset = 0;
			return is_whole;
		}
		position += ops->items[i].number;
		first = i + 1;
	}
	return first == 0;
}

static const char *find_constant(const struct location_query *query, Dwarf_Die *die,
				 struct location *out)
{
	Dwarf_Attribute attribute;
	Dwarf_Block block;
	Dwarf_Word value;

	if (!dwarf_attr_integrate(die, DW_AT_const_value, &attribute))
		return OPTIMISED_OUT;
	if (dwarf_formblock(&attribute, &block) == 0) {
		struct cursor bytes =
			cursor_over(block.data, block.length, query->object->facts.big_endian);

		if (block.length == 0 || block.length > sizeof(value))
			return OPTIMISED_OUT;
		value = cursor_unsigned(&bytes, block.length);
	} else if (dwarf_formudata(&attribute, &value) != 0) {
		return OPTIMISED_OUT;
	}
	*out = (struct location){LOCATION_VALUE, fetch_constant((int64_t)value), false};
	return NULL;
}

static bool uses_registers(const struct fetch *fetch)
{
	return fetch->base != FETCH_NO_REGISTER || fetch->index != FETCH_NO_REGISTER;
}

/*
 * Whether a location holds at the function's first instruction. Nothing is in a new frame yet, and
 * a computed value may be what the first statement makes.
 */
static bool holds_as_passed(const struct location_query *query, const struct convention *convention,
			    const struct location *location)
{
	struct subprogram *subprogram = query->subprogram;
	const struct fetch *fetch = &location->fetch;

	if (location->kind == LOCATION_VALUE)
		return !uses_registers(fetch);
	if (location->kind == LOCATION_MEMORY)
		return convention && fetch->base == convention->stack_pointer &&
		       fetch->index == FETCH_NO_REGISTER && fetch->step_count == 0 &&
		       fetch->offset >= convention->argument_offset;
	if (location->from_list)
		return true;
	if (!convention || !subprogram_is_optimised(subprogram))
		return false;
	if (register_list_has(&convention->integers, fetch->base) ||
	    register_list_has(&convention->floats, fetch->base))
		return true;
	/*
	 * Another register is believed only if the function may have a convention of its own. gcc
	 * does not mark such functions, so its variable tracking is trusted instead.
	 */
	return subprogram->unit->compiler == COMPILER_GCC
		       ? subprogram_tracks_variables(subprogram)
		       : subprogram_has_own_convention(subprogram);
}

/*
 * Returns NULL if the location holds at the query's address, or else why not. A single location for
 * a whole function takes no account of the prologue and the epilogue.
 */
static const char *check(const struct location_query *query, const struct location *location)
{
	struct subprogram *subprogram = query->subprogram;
	const struct fetch *fetch = &location->fetch;

	if (!subprogram)
		return uses_registers(fetch) ? OPTIMISED_OUT : NULL;

	const struct convention *convention =
		object_convention(query->object, subprogram->first.start);

	if (query->as_passed)
		return holds_as_passed(query, convention, location) ? NULL : OPTIMISED_OUT;
	if (!uses_registers(fetch))
		return NULL;
	if (!location->from_list && query->link_address >= subprogram->first.start &&
	    query->link_address < subprogram_prologue_end(subprogram) &&
	    (location->kind == LOCATION_MEMORY || !subprogram_is_optimised(subprogram)))
		return "the function's prologue has not stored it yet";
	if (location->kind == LOCATION_MEMORY && convention &&
	    fetch->base == convention->stack_pointer && fetch->index == FETCH_NO_REGISTER &&
	    fetch->offset < -(int64_t)convention->red_zone)
		return "its stack frame is not in place here";
	return NULL;
}

/*
 * clang describes a stack slot by the stack pointer as it is after the prologue. At the function's
 * start, the same offset may hit an argument instead.
 */
static bool awaits_frame(const struct location_query *query, struct ops ops,
			 const struct location *location)
{
	return query->as_passed && !location->from_list && location->kind == LOCATION_MEMORY &&
	       ops.count && ops.items->atom >= DW_OP_breg0 && ops.items->atom <= DW_OP_breg31 &&
	       !frame_base_holds(query, location->fetch.base);
}

const char *location_find(const struct location_query *query, Dwarf_Die *die, size_t offset,
			  size_t size, struct location *out)
{
	Dwarf_Attribute attribute;
	struct ops ops;

	if (!die_expression(die, DW_AT_location, &attribute))
		return offset ? OPTIMISED_OUT : find_constant(query, die, out);
	out->from_list = location_is_list(die);
	if (out->from_list ? !find_in_list(query, die, &attribute, &ops)
			   : dwarf_getlocation(&attribute, &ops.items, &ops.count) != 0)
		return OPTIMISED_OUT;
	if (!select_piece(&ops, &offset, size))
		return OPTIMISED_OUT;

	const char *reason = location_compute(query, &attribute, ops.items, ops.count, out);
	struct fetch_step step = {.op = FETCH_ADD, .amount = (int64_t)offset};

	if (reason)
		return reason;
	if (awaits_frame(query, ops, out))
		return OPTIMISED_OUT;
	if (offset && (out->kind != LOCATION_MEMORY || !fetch_append(&out->fetch, step)))
		return OPTIMISED_OUT;
	return check(query, out);
}

static void locate_word(const struct location_query *query, Dwarf_Die *die, size_t offset,
			struct variable *out)
{
	struct location location;
	const char *reason = location_find(query, die, offset,
					   out->is_array ? SIZE_MAX : out->value.size, &location);

	if (reason)
		variable_refuse(out, "%s", reason);
	else if (location.kind == LOCATION_MEMORY)
		variable_set_address(out, location.fetch);
	else
		variable_set_value(out, location.fetch);
}

/* Go calls a variable that has moved to the heap "&name", and describes the pointer to it. */
static void locate_escaped(const struct location_query *query, Dwarf_Die *die, struct variable *out)
{
	struct variable pointer = *out;
	Dwarf_Die type;

	locate_word(query, die, 0, &pointer);
	if (!variable_is_readable(&pointer) || !die_type(die, &type) || !type_peel(&type)) {
		*out = pointer;
	} else if (variable_declare(&type, out)) {
		variable_set_address(out, pointer.value.fetch);
		out->length = pointer.value.fetch;
		if (out->has_length &&
		    !(fetch_append(&out->length, (struct fetch_step){FETCH_ADD, 0, false,
								     (int64_t)out->value.size}) &&
		      fetch_append(
			      &out->length,
			      (struct fetch_step){FETCH_LOAD, (uint8_t)out->value.size, true, 0})))
			variable_refuse(out, OPTIMISED_OUT);
	}
	out->name = pointer.name + 1;
}

void variable_locate(const struct location_query *query, Dwarf_Die *die, struct variable *out)
{
	if (!variable_declare(die, out))
		return;
	if (out->name && out->name[0] == '&') {
		locate_escaped(query, die, out);
		return;
	}
	if (out->has_length) {
		locate_word(query, die, out->value.size, out);
		out->length = out->value.fetch;
	}
	if (variable_is_readable(out))
		locate_word(query, die, 0, out);
}
