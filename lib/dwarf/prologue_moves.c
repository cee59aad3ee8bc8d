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

/* Follows a value back through the first `count` moves. False if it was computed on the way. */
static bool trace_back(const struct prologue *prologue, size_t count, struct move_end *place)
{
	for (size_t i = count; i-- > 0 && place->number != FETCH_NO_REGISTER;) {
		const struct move *move = &prologue->moves[i];

		if (move->is_opaque && !place->is_memory)
			return false;
		if (is_same(move->to, *place))
			*place = move->from;
	}
	return place->number != FETCH_NO_REGISTER;
}

/* Finds a parameter's home: the one register or stack slot that DWARF names for it. */
static bool find_home(const struct location_query *after_prologue, struct parameter *parameter,
		      struct move_end *out)
{
	struct variable variable;
	struct location home;

	if (!variable_declare(&parameter->declared, &variable) ||
	    location_find(after_prologue, &parameter->located, 0, variable.value.size, &home) ||
	    home.kind == LOCATION_VALUE || (home.kind == LOCATION_REGISTER && home.from_list) ||
	    home.fetch.step_count || home.fetch.index != FETCH_NO_REGISTER)
		return false;
	*out = (struct move_end){home.fetch.base, home.kind == LOCATION_MEMORY, home.fetch.offset};
	return true;
}

/* Finds where a parameter was passed, if the prologue has filled its home by its end. */
static bool follow_prologue(const struct location_query *after_prologue,
			    const struct convention *convention, const struct prologue *prologue,
			    struct move_end place, struct argument_place *observed)
{
	uint16_t frame_register;
	int64_t frame_offset;

	if (!trace_back(prologue, prologue->count, &place))
		return false;
	*observed = (struct argument_place){.in_memory = place.is_memory, .number = place.number};
	if (!place.is_memory)
		return place.number != convention->stack_pointer;
	if (!object_frame_address(after_prologue->object, after_prologue->link_address,
				  &frame_register, &frame_offset) ||
	    frame_register != place.number || place.offset < frame_offset)
		return false;
	observed->offset = (uint64_t)place.offset - (uint64_t)frame_offset;
	return true;
}

/*
 * Finds where a parameter was passed, if its home is a register. Optimised code fills that register
 * when it likes, and may use it for something else before. A move from the place that the
 * convention gives the parameter decides; failing that, the register's first use does.
 */
static bool follow_register(const struct prologue *code, struct move_end home, uint16_t expected,
			    struct argument_place *observed)
{
	bool is_first_use = true;

	*observed = (struct argument_place){.number = FETCH_NO_REGISTER};
	for (size_t i = 0; i < code->count && !code->moves[i].is_opaque; i++) {
		const struct move *move = &code->moves[i];
		struct move_end source = move->from;

		if (is_same(move->to, home)) {
			if (trace_back(code, i, &source) && !source.is_memory &&
			    (is_first_use || source.number == expected))
				observed->number = source.number;
			is_first_use = false;
		} else if (is_first_use && is_same(source, home) && !move->to.is_memory) {
			observed->number = home.number;
			is_first_use = false;
		}
	}
	return observed->number != FETCH_NO_REGISTER;
}

static void find_after_prologue(const struct location_query *after_prologue,
				const struct convention *convention, struct parameters *parameters)
{
	bool is_optimised = subprogram_is_optimised(after_prologue->subprogram);
	struct prologue prologue;
	struct move_end home;

	if (!read_moves(after_prologue->object, after_prologue->subprogram->first.start,
			after_prologue->link_address, &prologue))
		return;
	vec_each(parameter, parameters)
		parameter->is_observed =
			find_home(after_prologue, parameter, &home) &&
			(!is_optimised ||
			 (home.is_memory && !location_is_list(&parameter->located))) &&
			follow_prologue(after_prologue, convention, &prologue, home,
					&parameter->observed);
}

static void find_untracked(const struct location_query *after_prologue,
			   struct parameters *parameters)
{
	struct code_range range = after_prologue->subprogram->first;
	struct prologue code;
	struct move_end home;

	read_moves(after_prologue->object, range.start, range.end, &code);
	vec_each(parameter, parameters) {
		const struct argument_place *place = &parameter->place;

		parameter->is_observed =
			parameter->is_placed && !place->in_memory &&
			find_home(after_prologue, parameter, &home) && !home.is_memory &&
			home.number != place->number &&
			follow_register(&code, home, place->number, &parameter->observed);
	}
}

void parameters_observe(struct object *object, struct subprogram *subprogram,
			const struct convention *convention, struct parameters *parameters)
{
	/*
	 * clang describes even an argument on the stack by a frame that the prologue has to make.
	 */
	bool has_slots =
		!subprogram_is_optimised(subprogram) || subprogram_has_own_convention(subprogram);

	if (parameters->count == 0 || (!has_slots && subprogram_tracks_variables(subprogram)))
		return;

	struct location_query after_prologue = {
		object, subprogram, subprogram_prologue_end(subprogram), VIEW_LAST, false};

	if (has_slots)
		find_after_prologue(&after_prologue, convention, parameters);
	else
		find_untracked(&after_prologue, parameters);
}
