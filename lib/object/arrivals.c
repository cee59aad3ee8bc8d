/*
 * Unoptimised code begins by storing each parameter in the slot that DWARF names. Following those
 * moves shows where it arrived, even where DWARF leaves out a parameter before it, as clang does
 * with some that are unused.
 */
#include "arch/code.h"
#include "object/debug_info.h"
#include "object/flow.h"

#define MAX_MOVES 128

struct prologue {
	struct move moves[MAX_MOVES];
	size_t count;
};

static bool read_prologue(struct object *object, struct subprogram *subprogram,
			  struct prologue *out)
{
	struct decoder *decoder = debug_decoder(object);
	uint64_t body = subprogram_body(subprogram);
	struct instruction next;

	out->count = 0;
	for (uint64_t at = subprogram->first.start; at < body; at += next.length) {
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

/* Follows a value back to the function's start. False if it was computed on the way. */
static bool trace_back(const struct prologue *prologue, struct move_end *place)
{
	for (size_t i = prologue->count; i-- > 0 && place->number != FETCH_NO_REGISTER;) {
		const struct move *move = &prologue->moves[i];

		if (move->is_opaque && !place->is_memory)
			return false;
		if (is_same(move->to, *place))
			*place = move->from;
	}
	return place->number != FETCH_NO_REGISTER;
}

static bool find_arrival(const struct location_query *in_body, const struct convention *convention,
			 const struct prologue *prologue, struct parameter *parameter)
{
	struct argument_place *arrival = &parameter->arrival;
	struct variable variable;
	struct location slot;
	uint16_t frame_register;
	int64_t frame_offset;

	if (!variable_declare(&parameter->declared, &variable) ||
	    location_find(in_body, &parameter->located, 0, variable.value.size, &slot) ||
	    slot.kind != LOCATION_MEMORY || slot.fetch.step_count ||
	    slot.fetch.index != FETCH_NO_REGISTER)
		return false;

	struct move_end place = {slot.fetch.base, true, slot.fetch.offset};

	if (!trace_back(prologue, &place))
		return false;
	*arrival = (struct argument_place){.in_memory = place.is_memory, .number = place.number};
	if (!place.is_memory)
		return register_list_has(&convention->integers, place.number) ||
		       register_list_has(&convention->floats, place.number);
	if (!object_frame_address(in_body->object, in_body->link_address, &frame_register,
				  &frame_offset) ||
	    frame_register != place.number || place.offset < frame_offset)
		return false;
	arrival->offset = (uint64_t)place.offset - (uint64_t)frame_offset;
	return true;
}

void arrivals_find(struct object *object, struct subprogram *subprogram,
		   const struct convention *convention, struct parameters *parameters)
{
	struct location_query in_body = {object, subprogram, 0, VIEW_LAST, false};
	struct prologue prologue;

	if (parameters->count == 0 || !read_prologue(object, subprogram, &prologue))
		return;
	in_body.link_address = subprogram_body(subprogram);
	vec_each(parameter, parameters)
		parameter->has_arrival = find_arrival(&in_body, convention, &prologue, parameter);
}
