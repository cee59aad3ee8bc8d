#include "dwarf/locations.h"

#include "dwarf/debug_info.h"
#include "dwarf/debug_section.h"
#include "dwarf/die.h"
#include "dwarf/expression.h"
#include "dwarf/frame_address.h"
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

uint64_t location_list_start(struct object *object, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr base, start, end;
	struct ops ops;

	if (!location_is_list(die) || !die_expression(die, DW_AT_location, &attribute))
		return 0;
	debug_keep_locations(object, &attribute);
	return dwarf_getlocations(&attribute, 0, &base, &start, &end, &ops.items, &ops.count) > 0
		       ? start
		       : 0;
}

/* ---- Whether a location holds ---- */

static bool is_on_stack(const struct convention *convention, const struct location *location)
{
	return convention && location->kind == LOCATION_MEMORY &&
	       location->sum.base == convention->stack_pointer;
}

static bool is_stack_argument(const struct convention *convention, const struct location *location)
{
	return is_on_stack(convention, location) &&
	       location->sum.offset >= convention->argument_offset;
}

/*
 * Whether a location holds at the function's first instruction. Nothing is in a new frame yet, and
 * a computed value may be what the first statement makes.
 */
static bool holds_as_passed(const struct location_query *query, const struct convention *convention,
			    const struct location *location)
{
	struct subprogram *subprogram = query->subprogram;
	uint16_t number = location->sum.base;

	if (location->kind == LOCATION_VALUE || location->kind == LOCATION_BYTES ||
	    location->uses_caller)
		return !location->registers;
	if (is_stack_argument(convention, location))
		return true;
	/* Otherwise a value in memory has been passed by its address. */
	if (location->kind == LOCATION_MEMORY &&
	    (!convention || location->sum.offset ||
	     !register_list_has(&convention->integers, number)))
		return false;
	if (location->from_list)
		return true;
	if (!convention || !subprogram_is_optimised(subprogram))
		return false;
	if (register_list_has(&convention->integers, number) ||
	    register_list_has(&convention->floats, number))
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

	if (!subprogram)
		return location->registers ? OPTIMISED_OUT : NULL;

	const struct convention *convention =
		object_convention(query->object, subprogram->first.start);

	if (query->as_passed)
		return holds_as_passed(query, convention, location) ? NULL : OPTIMISED_OUT;
	if (!location->registers)
		return NULL;
	if (query->stack_shift && location->registers & register_bit(convention->stack_pointer))
		return is_stack_argument(convention, location) ? NULL : OPTIMISED_OUT;
	if (!location->from_list && query->link_address >= subprogram->first.start &&
	    query->link_address < subprogram_prologue_end(subprogram) &&
	    (location->kind == LOCATION_MEMORY || !subprogram_is_optimised(subprogram)))
		return "the function's prologue has not stored it yet";
	if (is_on_stack(convention, location) &&
	    (location->sum.offset < -(int64_t)convention->red_zone ||
	     (!query->callee && frame_table_lags(query, convention->stack_pointer))))
		return "its stack frame is not in place here";
	return NULL;
}

/*
 * clang describes a stack slot by the stack pointer as it is after the prologue. At the function's
 * start, the same offset may hit an argument instead.
 */
static bool awaits_frame(const struct location_query *query, struct expression_ops ops,
			 const struct location *location)
{
	const struct convention *convention =
		query->as_passed ? object_convention(query->object, query->subprogram->first.start)
				 : NULL;

	return is_on_stack(convention, location) && !location->from_list &&
	       ops.items->atom >= DW_OP_breg0 && ops.items->atom <= DW_OP_breg31 &&
	       !frame_base_holds(query, location->sum.base);
}

/* ---- Pieces ---- */

#define ALL_BITS (UINT64_MAX / 2)

/* A walk through the pieces of a variable. One that is not in pieces has one, of ALL_BITS. */
struct pieces {
	const struct location_query *query;
	Dwarf_Die *die;
	Dwarf_Attribute attribute;
	bool is_constant; /* the attribute is a DW_AT_const_value */
	struct ops rest;

	struct expression_ops ops; /* of the present piece */
	struct bit_range bits;	   /* which of the variable it has */
	uint64_t skip;		   /* where they start in its location */
};

static bool pieces_start(const struct location_query *query, Dwarf_Die *die, struct pieces *out)
{
	*out = (struct pieces){.query = query, .die = die};
	if (!die_expression(die, DW_AT_location, &out->attribute))
		return out->is_constant =
			       dwarf_attr_integrate(die, DW_AT_const_value, &out->attribute);
	if (location_is_list(die))
		return find_in_list(query, die, &out->attribute, &out->rest);
	return dwarf_getlocation(&out->attribute, &out->rest.items, &out->rest.count) == 0;
}

static bool pieces_next(struct pieces *pieces)
{
	struct ops *rest = &pieces->rest;
	uint64_t start = pieces->bits.start + pieces->bits.count;
	size_t count = 0;

	while (count < rest->count && rest->items[count].atom != DW_OP_piece &&
	       rest->items[count].atom != DW_OP_bit_piece)
		count++;
	pieces->ops = (struct expression_ops){&pieces->attribute, rest->items, count, false};
	if (count == rest->count) {
		pieces->bits = (struct bit_range){start, ALL_BITS};
		return start == 0;
	}

	const Dwarf_Op *end = &rest->items[count];
	bool in_bits = end->atom == DW_OP_bit_piece;

	pieces->bits = (struct bit_range){start, in_bits ? end->number : end->number * 8};
	pieces->skip = in_bits ? end->number2 : 0;
	*rest = (struct ops){rest->items + count + 1, rest->count - count - 1};
	return end->number <= UINT32_MAX && pieces->skip <= UINT32_MAX;
}

static const char *find_constant(Dwarf_Attribute *attribute, struct ir *ir, struct location *out)
{
	Dwarf_Word value;

	*out = location_of_kind(LOCATION_BYTES);
	if (dwarf_formblock(attribute, &out->bytes) == 0)
		return NULL;
	if (dwarf_formudata(attribute, &value) != 0)
		return OPTIMISED_OUT;
	out->kind = LOCATION_VALUE;
	out->value = ir_constant(ir, value);
	return NULL;
}

/* Returns NULL, or why the place of the present piece is not known. */
static const char *piece_locate(struct pieces *pieces, struct ir *ir, struct location *out)
{
	if (pieces->is_constant)
		return find_constant(&pieces->attribute, ir, out);

	Dwarf_Die type;

	pieces->ops.is_wide = pieces->bits.count >= WORD_BITS && die_type(pieces->die, &type) &&
			      type_peel(&type) && type_byte_size(&type) >= CONVENTION_WORD;

	const char *reason = location_compute(pieces->query, pieces->ops, ir, out);

	out->from_list = location_is_list(pieces->die);
	if (reason)
		return reason;
	return awaits_frame(pieces->query, pieces->ops, out) ? OPTIMISED_OUT
							     : check(pieces->query, out);
}

static ir_ref read_bytes(const Dwarf_Block *block, struct ir *ir, struct bit_range bits)
{
	uint64_t value = 0;

	if (bits.start + bits.count > block->length * 8)
		return ir_fail(ir, OPTIMISED_OUT);
	for (uint64_t i = 0, at = bits.start; i < bits.count; i++, at++)
		value |= (uint64_t)(block->data[at / 8] >> at % 8 & 1) << i;
	return ir_constant(ir, value);
}

static ir_ref piece_read(struct pieces *pieces, struct ir *ir, struct bit_range bits)
{
	struct location location;
	const char *reason = piece_locate(pieces, ir, &location);

	bits.start += pieces->skip - pieces->bits.start;
	if (reason)
		return ir_fail(ir, "%s", reason);
	if (location.kind == LOCATION_MEMORY)
		return bits_load(ir, location.value, bits);
	if (location.kind == LOCATION_BYTES)
		return read_bytes(&location.bytes, ir, bits);
	if (location.kind == LOCATION_VALUE && bits.start + bits.count > WORD_BITS)
		return ir_fail(ir, OPTIMISED_OUT);
	return bits_extract(ir, location.value, bits);
}

ir_ref location_read(const struct location_query *query, Dwarf_Die *die, struct ir *ir,
		     struct bit_range bits)
{
	ir_ref whole = IR_NONE;
	struct pieces pieces;
	uint64_t found = 0;

	if (!pieces_start(query, die, &pieces))
		return ir_fail(ir, OPTIMISED_OUT);
	while (found < bits.count && pieces_next(&pieces)) {
		struct bit_range shared = bits_in_both(bits, pieces.bits);

		if (shared.count)
			whole = bits_insert(ir, whole, piece_read(&pieces, ir, shared),
					    shared.start - bits.start);
		found += shared.count;
	}
	return found == bits.count ? whole : ir_fail(ir, OPTIMISED_OUT);
}

ir_ref location_address(const struct location_query *query, Dwarf_Die *die, struct ir *ir)
{
	struct location location;
	struct pieces pieces;

	if (!pieces_start(query, die, &pieces) || !pieces_next(&pieces) ||
	    pieces.bits.count != ALL_BITS)
		return ir_fail(ir, NO_ADDRESS);

	const char *reason = piece_locate(&pieces, ir, &location);

	if (reason)
		return ir_fail(ir, "%s", reason);
	return location.kind == LOCATION_MEMORY ? location.value : ir_fail(ir, NO_ADDRESS);
}

bool location_find(const struct location_query *query, Dwarf_Die *die, struct location *out)
{
	struct location_query trial = *query;
	AUTO_IR struct ir ir = {0};
	struct pieces pieces;

	trial.is_trial = true;
	if (!pieces_start(&trial, die, &pieces) || !pieces_next(&pieces) || pieces.skip ||
	    piece_locate(&pieces, &ir, out))
		return false;
	out->is_piece = pieces.bits.count != ALL_BITS;
	return true;
}

/* ---- Variables ---- */

/*
 * Rust passes a large value by its address. If that address is itself passed on the stack, LLVM
 * describes its slot as though the value were there.
 */
static bool is_slot_of_address(const struct pieces *pieces, const struct location *location)
{
	const struct location_query *query = pieces->query;
	struct subprogram *subprogram = query->subprogram;
	uint16_t number;
	int64_t offset;

	return subprogram && dwarf_tag(pieces->die) == DW_TAG_formal_parameter &&
	       die_language(&subprogram->die, subprogram->unit) == DW_LANG_Rust &&
	       object_frame_address(query->object, query->link_address, &number, &offset) &&
	       location->sum.base == number && location->sum.offset >= offset - query->stack_shift;
}

/* Whether the one location of a variable of more than a word can be that of all of it. */
static bool holds_all(const struct pieces *pieces, const struct location *location,
		      const struct variable *variable)
{
	Dwarf_Die type = type_die(variable->type);

	if (location->kind == LOCATION_MEMORY)
		return !is_slot_of_address(pieces, location);
	/*
	 * The low half of a wide number is still worth having. For a class, it may be its address.
	 */
	return location->kind == LOCATION_BYTES ||
	       (type_peel(&type) &&
		(dwarf_tag(&type) == DW_TAG_base_type || dwarf_tag(&type) == DW_TAG_array_type));
}

/* Go leaves padding out of a list of pieces, so the later pieces would seem to be other members. */
static bool lacks_padding(const struct location_query *query, uint64_t bit_count, uint64_t size)
{
	return query->subprogram && query->subprogram->unit->compiler == COMPILER_GO &&
	       bit_count != ALL_BITS && bit_count != size * 8;
}

/* Refuses the variable unless it is all there, or for a compound one, some part of it. */
static void try_pieces(const struct location_query *query, Dwarf_Die *die, struct variable *out)
{
	struct location_query trial = *query;
	const char *reason = OPTIMISED_OUT;
	uint64_t found = 0, described = 0;
	AUTO_IR struct ir ir = {0};
	struct location location;
	struct pieces pieces;

	trial.is_trial = true;
	for (bool more = pieces_start(&trial, die, &pieces); more && pieces_next(&pieces);) {
		const char *problem = piece_locate(&pieces, &ir, &location);

		if (!problem && pieces.bits.count == ALL_BITS &&
		    out->value.size > CONVENTION_WORD && !holds_all(&pieces, &location, out))
			problem = OPTIMISED_OUT;
		described += pieces.bits.count;
		reason = problem;
		if (problem)
			continue;
		found += pieces.bits.count;
		out->storage.described.registers |= location.registers;
		out->storage.described.uses_caller |= location.uses_caller;
	}
	if (found == 0 || (!out->is_compound && found < out->value.size * 8) ||
	    lacks_padding(query, described, out->value.size))
		variable_refuse(out, "%s", reason ? reason : OPTIMISED_OUT);
}

/* Go calls a variable that has moved to the heap "&name", and describes the pointer to it. */
static void follow_escaped(struct variable *variable)
{
	struct variable pointer = *variable;
	Dwarf_Die type = type_die(pointer.type);

	if (variable_is_readable(&pointer) && type_peel(&type) &&
	    variable_declare(&type, variable)) {
		variable->storage = pointer.storage;
		variable->storage.described.is_escaped = true;
	}
	variable->name = pointer.name + 1;
}

void variable_locate(const struct location_query *query, Dwarf_Die *die, struct variable *out)
{
	if (!variable_declare(die, out))
		return;
	out->storage = (struct storage){
		.kind = STORAGE_DESCRIBED,
		.described = {.query = *query, .entry = die->addr, .unit = die->cu},
	};
	try_pieces(query, die, out);
	if (out->name && out->name[0] == '&')
		follow_escaped(out);
}

void variable_forgo_callers(struct variable *variable)
{
	if (variable_is_readable(variable) && variable_uses_caller(variable))
		variable_refuse(variable, OPTIMISED_OUT);
}
