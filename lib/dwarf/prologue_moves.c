/*
 * Unoptimised code begins by storing each parameter in the slot that DWARF names. Following those
 * moves shows where each parameter arrived, even where DWARF leaves out a parameter before it, as
 * clang does with some that are unused, and even under another calling convention, which gcc does
 * not record.
 */
#include "dwarf/prologue_moves.h"

#include "arch/code.h"
#include "dwarf/debug_info.h"
#include "dwarf/die.h"
#include "dwarf/frame_address.h"
#include "dwarf/internal.h"
#include "dwarf/locations.h"
#include "dwarf/prologue.h"
#include "dwarf/types.h"
#include "elf/object.h"

#define MAX_MOVES 128

struct prologue {
	struct move moves[MAX_MOVES];
	size_t count;
};

/* Returns false if decoding stops short of `end`. The moves up to there are kept. */
static bool read_moves(struct object *object, uint64_t start, uint64_t end, struct prologue *out)
{
	struct decoder *decoder = debug_decoder(object);
	struct instruction next;

	out->count = 0;
	for (uint64_t at = start; at < end; at += next.length) {
		size_t size;
		const uint8_t *code = object_bytes(object, at, &size);

		if (!decoder || !code || out->count == MAX_MOVES ||
		    !decode(decoder, code, size, at, &next))
			return false;
		decode_move(decoder, &next, &out->moves[out->count++]);
	}
	return true;
}

static bool is_same(struct move_end a, struct move_end b)
{
	return a.number == b.number && a.is_memory == b.is_memory && a.offset == b.offset;
}

/*
 * Follows a value back through the first `count` moves, and cuts `size` down to the bytes that came
 * the whole way. False if it was computed on the way.
 */
static bool trace_back(const struct prologue *prologue, size_t count, struct move_end *place,
		       uint8_t *size)
{
	for (size_t i = count; i-- > 0 && place->number != FETCH_NO_REGISTER;) {
		const struct move *move = &prologue->moves[i];
		int64_t ahead = move->to.offset - place->offset;

		if (move->is_opaque && !place->is_memory)
			return false;
		if (is_same(move->to, *place)) {
			*place = move->from;
			*size = MIN(*size, move->size);
		} else if (place->is_memory && move->to.is_memory &&
			   move->to.number == place->number && ahead > -move->size &&
			   ahead < *size) {
			if (ahead < 0)
				return false;
			*size = (uint8_t)ahead;
		}
	}
	return place->number != FETCH_NO_REGISTER;
}

/* The one register or stack slot that DWARF names for a parameter. */
struct home {
	struct move_end place;
	bool holds_address;
	size_t size;
	bool is_compound;
};

static bool find_home(const struct location_query *query, const struct convention *convention,
		      struct parameter *parameter, struct home *out)
{
	struct variable variable;
	struct location found;
	uint16_t frame_register;
	int64_t frame_offset;

	variable_locate(query, &parameter->located, &variable);
	if (!variable_is_readable(&variable) ||
	    !location_find(query, &parameter->located, &found) ||
	    (found.is_piece && variable.is_compound) ||
	    (found.kind != LOCATION_MEMORY &&
	     (found.kind != LOCATION_REGISTER || found.from_list || variable.is_compound)))
		return false;
	*out = (struct home){{found.sum.base, found.kind == LOCATION_MEMORY, found.sum.offset},
			     .size = variable.value.size,
			     .is_compound = variable.is_compound};
	if (!variable.is_compound)
		return found.sum.base != FETCH_NO_REGISTER;
	if (found.pointer.base != FETCH_NO_REGISTER) {
		*out = (struct home){{found.pointer.base, true, found.pointer.offset},
				     true,
				     CONVENTION_WORD,
				     false};
	} else if (found.sum.offset == 0 && found.sum.base != convention->stack_pointer &&
		   object_frame_address(query->object, query->link_address, &frame_register,
					&frame_offset) &&
		   found.sum.base != frame_register) {
		*out = (struct home){{found.sum.base, false, 0}, true, CONVENTION_WORD, false};
	}
	return out->place.number != FETCH_NO_REGISTER;
}

/* Finds where some bytes were passed, if the prologue has put them in a place by its end. */
static bool follow_piece(const struct location_query *after_prologue,
			 const struct convention *convention, const struct prologue *prologue,
			 struct move_end place, struct value_piece *piece)
{
	uint16_t frame_register;
	int64_t frame_offset;

	if (!trace_back(prologue, prologue->count, &place, &piece->size))
		return false;
	piece->number = place.is_memory ? FETCH_NO_REGISTER : place.number;
	if (!place.is_memory)
		return place.number != convention->stack_pointer;
	if (!object_frame_address(after_prologue->object, after_prologue->link_address,
				  &frame_register, &frame_offset) ||
	    frame_register != place.number || place.offset < frame_offset ||
	    place.offset - frame_offset > UINT16_MAX)
		return false;
	piece->stack = (uint16_t)(place.offset - frame_offset);
	return true;
}

/* A compound value is stored part by part, and each of those may have come from anywhere. */
static bool follow_prologue(const struct location_query *after_prologue,
			    const struct convention *convention, const struct prologue *prologue,
			    struct home home, struct argument_place *out)
{
	size_t end = home.is_compound ? MIN(home.size, LAYOUT_MAX_SIZE) : 1;

	*out = (struct argument_place){.by_reference = home.holds_address,
				       .is_partial = home.is_compound};
	for (size_t at = 0; at < end && out->piece_count < PLACE_MAX_PIECES;) {
		struct value_piece piece = {.offset = (uint8_t)at,
					    .size = (uint8_t)MIN(home.size - at, CONVENTION_WORD)};
		struct move_end place = home.place;

		place.offset += (int64_t)at;
		if (!follow_piece(after_prologue, convention, prologue, place, &piece) ||
		    (home.is_compound && piece.size == 0)) {
			at++;
			continue;
		}
		if (!home.is_compound)
			piece.size = CONVENTION_WORD;
		out->pieces[out->piece_count++] = piece;
		at += piece.size;
	}
	out->in_memory =
		!home.is_compound && out->piece_count && out->pieces[0].number == FETCH_NO_REGISTER;
	out->offset = out->pieces[0].stack;
	return out->piece_count > 0;
}

/*
 * Finds where a parameter was passed, if its home is a register. Optimised code fills that register
 * when it likes, and may use it for something else before. A move from the place that the
 * convention gives the parameter decides; failing that, the register's first use does.
 */
static bool follow_register(const struct prologue *code, struct move_end home, uint16_t expected,
			    struct argument_place *observed)
{
	uint16_t number = FETCH_NO_REGISTER;
	bool is_first_use = true;

	for (size_t i = 0; i < code->count && !code->moves[i].is_opaque; i++) {
		const struct move *move = &code->moves[i];
		struct move_end source = move->from;

		if (is_same(move->to, home)) {
			if (trace_back(code, i, &source, &(uint8_t){1}) && !source.is_memory &&
			    (is_first_use || source.number == expected))
				number = source.number;
			is_first_use = false;
		} else if (is_first_use && is_same(source, home) && !move->to.is_memory) {
			number = home.number;
			is_first_use = false;
		}
	}
	*observed = (struct argument_place){0};
	place_in_register(number, 0, CONVENTION_WORD, observed);
	return number != FETCH_NO_REGISTER;
}

/* Unoptimised code has a list only for a parameter whose address wanders through registers. */
static bool follow_address(const struct location_query *after_prologue,
			   const struct convention *convention, struct parameter *parameter)
{
	struct location_query first = *after_prologue;
	struct prologue prologue;
	struct home home;

	first.link_address = location_list_start(first.object, &parameter->located);
	return first.link_address >= first.subprogram->first.start &&
	       first.link_address <= after_prologue->link_address &&
	       find_home(&first, convention, parameter, &home) && home.holds_address &&
	       read_moves(first.object, first.subprogram->first.start, first.link_address,
			  &prologue) &&
	       follow_prologue(&first, convention, &prologue, home, &parameter->observed);
}

static void find_after_prologue(const struct location_query *after_prologue,
				const struct convention *convention, struct parameters *parameters)
{
	bool is_optimised = subprogram_is_optimised(after_prologue->subprogram);
	struct prologue prologue;
	struct home home;

	if (!read_moves(after_prologue->object, after_prologue->subprogram->first.start,
			after_prologue->link_address, &prologue))
		return;
	vec_each(parameter, parameters)
		parameter->is_observed =
			(!is_optimised && follow_address(after_prologue, convention, parameter)) ||
			(find_home(after_prologue, convention, parameter, &home) &&
			 (!is_optimised ||
			  (home.place.is_memory && !location_is_list(&parameter->located))) &&
			 follow_prologue(after_prologue, convention, &prologue, home,
					 &parameter->observed));
}

static void find_untracked(const struct location_query *after_prologue,
			   const struct convention *convention, struct parameters *parameters)
{
	struct code_range range = after_prologue->subprogram->first;
	struct prologue code;
	struct home home;

	read_moves(after_prologue->object, range.start, range.end, &code);
	vec_each(parameter, parameters) {
		uint16_t expected = place_first_register(&parameter->place);

		parameter->is_observed =
			parameter->is_placed && !parameter->place.in_memory &&
			find_home(after_prologue, convention, parameter, &home) &&
			!home.place.is_memory && !home.holds_address &&
			home.place.number != expected &&
			follow_register(&code, home.place, expected, &parameter->observed);
	}
}

void parameters_observe(struct object *object, struct subprogram *subprogram,
			const struct convention *convention, struct parameters *parameters)
{
	/*
	 * clang describes even an argument on the stack by a frame that the prologue has to make.
	 * Optimised Rust keeps a borrowed parameter in a slot, and no convention tells its
	 * register.
	 */
	bool has_slots = !subprogram_is_optimised(subprogram) ||
			 subprogram_has_own_convention(subprogram) ||
			 die_language(&subprogram->die, subprogram->unit) == DW_LANG_Rust;

	if (parameters->count == 0 || (!has_slots && subprogram_tracks_variables(subprogram)))
		return;

	struct location_query after_prologue = location_query_at(
		object, subprogram, subprogram_prologue_end(subprogram), VIEW_LAST);

	if (has_slots)
		find_after_prologue(&after_prologue, convention, parameters);
	else
		find_untracked(&after_prologue, convention, parameters);
}
