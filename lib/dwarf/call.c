#include "dwarf/call.h"

#include "dwarf/die.h"
#include "dwarf/locations.h"
#include "dwarf/prologue_moves.h"
#include "dwarf/type_layout.h"
#include "dwarf/types.h"
#include "elf/function_convention.h"
#include "elf/instructions.h"

bool subprogram_is_c_or_cxx(struct subprogram *subprogram)
{
	int language = die_language(&subprogram->die, subprogram->unit);

	return language_is_c(language) || language_is_cxx(language);
}

bool subprogram_returns_nothing(struct subprogram *subprogram)
{
	Dwarf_Die type;

	return !die_type(&subprogram->die, &type) || !type_peel(&type);
}

static bool place_result(struct call *call)
{
	struct subprogram *subprogram = call->query.subprogram;
	struct value_layout layout;

	call->result_is_placed =
		type_layout(&subprogram->die, subprogram->unit, &layout) &&
		call->convention->place_result(&layout, &call->used, &call->result);
	return call->result_is_placed || subprogram_returns_nothing(subprogram);
}

/* Once one parameter cannot be placed, no later one can. */
static void place_parameters(struct call *call)
{
	const struct convention *convention = call->convention;
	struct value_layout layout;

	if (!place_result(call))
		return;
	vec_each(parameter, &call->parameters) {
		struct argument_place *place = &parameter->place;

		if (!type_layout(&parameter->declared, call->query.subprogram->unit, &layout) ||
		    !convention->place_argument(&layout, &call->used, place))
			return;
		parameter->is_placed = true;
		parameter->first_word =
			place->in_memory ? convention->integers.count + call->word_count
					 : (size_t)(call->used.integers - place->integer_words);
		call->word_count += place->in_memory ? place->integer_words : 0;
	}
	call->all_placed = true;
}

/* Whether the parameter starts where DWARF's location at the function's start says. */
static bool agrees(const struct call *call, const struct argument_place *place,
		   const struct location *location)
{
	const struct convention *convention = call->convention;

	if (location->kind == LOCATION_REGISTER || location->sum.base != convention->stack_pointer)
		return location->sum.base == place_first_register(place);
	return place->in_memory &&
	       location->sum.offset == (int64_t)(convention->argument_offset + place->offset);
}

static bool find_at_start(const struct call *call, struct parameter *parameter,
			  struct location *out)
{
	return parameter->is_placed && location_find(&call->query, &parameter->located, out) &&
	       (out->kind == LOCATION_REGISTER || out->kind == LOCATION_MEMORY);
}

/* gcc does not mark a function that has another convention, but its locations give it away. */
static bool contradicts(const struct call *call, struct parameter *parameter)
{
	const struct argument_place *place = &parameter->place;
	struct location location;

	if (!find_at_start(call, parameter, &location) ||
	    (!place->in_memory && !place->piece_count))
		return false;
	return (location.kind == LOCATION_MEMORY || location.from_list ||
		subprogram_tracks_variables(call->query.subprogram)) &&
	       !agrees(call, place, &location);
}

static bool was_passed_elsewhere(const struct parameter *parameter)
{
	const struct argument_place *place = &parameter->place, *observed = &parameter->observed;

	if (!parameter->is_placed || !parameter->is_observed || observed->pieces[0].offset ||
	    place->by_reference != observed->by_reference)
		return false;
	/* An empty class is not passed at all, wherever DWARF puts it. */
	if (!place->in_memory && !place->piece_count)
		return false;
	if (observed->pieces[0].number == FETCH_NO_REGISTER)
		return !place->in_memory || place->offset != observed->offset;
	return place_first_register(place) != observed->pieces[0].number;
}

static void apply_convention(struct call *call)
{
	struct subprogram *subprogram = call->query.subprogram;
	bool is_contradicted = false;

	vec_each(parameter, &call->parameters) {
		call->is_misplaced |= was_passed_elsewhere(parameter);
		is_contradicted |=
			subprogram->unit->compiler == COMPILER_GCC && contradicts(call, parameter);
	}

	bool may_be_changed = subprogram_may_be_changed(call->query.object, subprogram);

	call->has_other_convention = subprogram_has_own_convention(subprogram) ||
				     (subprogram->unit->compiler == COMPILER_GCC &&
				      !may_be_changed && (is_contradicted || call->is_misplaced));
	call->by_convention = die_number(&subprogram->die, DW_AT_calling_convention,
					 DW_CC_normal) == DW_CC_normal &&
			      !may_be_changed && !is_contradicted && !call->is_misplaced;
	/*
	 * Optimised code without variable tracking reuses registers so freely that its moves can
	 * only disprove the convention, and not replace it.
	 */
	if (call->is_misplaced && subprogram_is_optimised(subprogram) &&
	    !subprogram_tracks_variables(subprogram))
		vec_each(parameter, &call->parameters)
			parameter->is_observed = false;
}

bool call_read(struct object *object, struct subprogram *subprogram, struct call *call)
{
	uint64_t function = subprogram->first.start;

	*call = (struct call){
		.query = location_query_at(object, subprogram,
					   object_after_header(object, function), VIEW_LAST),
		.convention = object_convention(object, function),
	};
	call->query.as_passed = true;
	if (!parameters_collect(subprogram, &call->parameters))
		return false;
	if (!call->convention)
		return true;
	if (call_is_go(call))
		return go_call_place(object, subprogram, call->convention, &call->parameters,
				     &call->go);
	if (subprogram_is_c_or_cxx(subprogram))
		place_parameters(call);
	parameters_observe(object, subprogram, call->convention, &call->parameters);
	if (subprogram_is_c_or_cxx(subprogram))
		apply_convention(call);
	return true;
}

void call_free(struct call *call)
{
	vec_free(&call->parameters);
	vec_free(&call->go.results);
}

bool call_is_placed(const struct call *call, struct parameter *parameter)
{
	struct location location;

	if (!call_is_go(call))
		return parameter->is_placed && call->by_convention;
	return call->go.fit == GO_FIT_EXACT ||
	       (call->go.fit == GO_FIT_PADDED && find_at_start(call, parameter, &location) &&
		agrees(call, &parameter->place, &location));
}

bool call_disproves(const struct call *call, struct parameter *parameter)
{
	struct location location;

	if (!call_is_go(call) || parameter->place.in_memory ||
	    !find_at_start(call, parameter, &location))
		return false;
	for (size_t i = 0; i < parameter->first_word; i++)
		if (call->convention->integers.numbers[i] == location.sum.base)
			return true;
	return false;
}
