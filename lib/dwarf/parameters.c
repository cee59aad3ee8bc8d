/*
 * DWARF names a location for each parameter, but at a function's first instruction most of those
 * are stack slots that the prologue has yet to fill. So a parameter is taken from the first of
 * these sources that applies:
 *
 * - The prologue's own moves, traced back from the slot (prologue_moves.c). This also works where
 *   DWARF omits a parameter, or the function has a convention that DWARF does not name.
 * - The calling convention, applied to the types of the parameters (type_layout.c). It is not used
 *   if the compiler may have changed how the function is called, or if DWARF or the prologue
 *   contradicts it.
 * - DWARF's location at the entry, where the compiler has tracked the variable that far.
 *
 * Otherwise the parameter is refused with a reason, since a wrong value is worse than none. A
 * result is in the convention's register, unless the compiler has dropped it (callers.c).
 */
#include "dwarf/parameters.h"

#include "arch/dialects.h"
#include "arch/register_names.h"
#include "dwarf/callers.h"
#include "dwarf/debug_info.h"
#include "dwarf/die.h"
#include "dwarf/internal.h"
#include "dwarf/locations.h"
#include "dwarf/prologue.h"
#include "dwarf/prologue_moves.h"
#include "dwarf/type_layout.h"
#include "dwarf/types.h"
#include "elf/function_convention.h"
#include "elf/instructions.h"
#include "elf/object.h"

struct call {
	struct location_query query;
	const struct convention *convention;
	struct parameters parameters;
	struct call_state used;
	size_t word_count; /* integer words in memory */
	bool all_placed;
	bool by_convention;
	bool is_misplaced; /* the prologue disagrees, so DWARF does not tell the whole story */
};

static bool is_c_or_cxx(struct subprogram *subprogram)
{
	int language = die_language(&subprogram->die, subprogram->unit);

	return language_is_c(language) || language_is_cxx(language);
}

static bool returns_nothing(Dwarf_Die *function)
{
	Dwarf_Die type;

	return !die_type(function, &type) || !type_peel(&type);
}

static bool place_result(struct call *call)
{
	struct subprogram *subprogram = call->query.subprogram;
	struct value_layout layout;

	return returns_nothing(&subprogram->die) ||
	       (type_layout(&subprogram->die, subprogram->unit, &layout) &&
		call->convention->place_result(&layout, &call->used));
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

static struct fetch stack_address(const struct convention *convention, uint64_t offset)
{
	struct fetch fetch = fetch_register(convention->stack_pointer);

	fetch.offset = (int64_t)(convention->argument_offset + offset);
	return fetch;
}

/* gcc does not mark a function that has another convention, but its locations give it away. */
static bool contradicts(const struct call *call, struct parameter *parameter)
{
	const struct argument_place *place = &parameter->place;
	struct variable variable;
	struct location location;

	if (!parameter->is_placed || !variable_declare(&parameter->declared, &variable) ||
	    location_find(&call->query, &parameter->located, 0, variable.value.size, &location) ||
	    location.kind == LOCATION_VALUE)
		return false;
	if (location.kind == LOCATION_REGISTER)
		return (location.from_list ||
			subprogram_tracks_variables(call->query.subprogram)) &&
		       (place->in_memory || location.fetch.base != place->number);
	return !place->in_memory ||
	       location.fetch.offset != stack_address(call->convention, place->offset).offset;
}

static bool was_passed_elsewhere(const struct parameter *parameter)
{
	const struct argument_place *place = &parameter->place, *observed = &parameter->observed;

	if (!parameter->is_placed || !parameter->is_observed)
		return false;
	if (place->in_memory != observed->in_memory)
		return true;
	return place->in_memory ? place->offset != observed->offset
				: place->number != observed->number;
}

static void apply_convention(struct call *call)
{
	struct subprogram *subprogram = call->query.subprogram;

	call->by_convention = die_number(&subprogram->die, DW_AT_calling_convention,
					 DW_CC_normal) == DW_CC_normal &&
			      !subprogram_may_be_changed(call->query.object, subprogram);
	vec_each(parameter, &call->parameters) {
		call->is_misplaced |= was_passed_elsewhere(parameter);
		if (call->is_misplaced ||
		    (subprogram->unit->compiler == COMPILER_GCC && contradicts(call, parameter)))
			call->by_convention = false;
	}
	/*
	 * Optimised code without variable tracking reuses registers so freely that its moves can
	 * only disprove the convention, and not replace it.
	 */
	if (call->is_misplaced && subprogram_is_optimised(subprogram) &&
	    !subprogram_tracks_variables(subprogram))
		vec_each(parameter, &call->parameters)
			parameter->is_observed = false;
}

/*
 * Works out how the function is called. False if memory ran out. The caller frees the parameters.
 */
static bool call_read(struct object *object, struct subprogram *subprogram, struct call *call)
{
	uint64_t function = subprogram->first.start;

	*call = (struct call){
		.query = {object, subprogram, object_after_header(object, function), VIEW_LAST,
			  true},
		.convention = object_convention(object, function),
	};
	if (!parameters_collect(subprogram, &call->parameters))
		return false;
	/*
	 * Go's DWARF leaves out blank parameters, so there is no telling what else takes a place.
	 */
	if (!call->convention || !call->convention->place_argument)
		return true;
	if (is_c_or_cxx(subprogram))
		place_parameters(call);
	parameters_observe(object, subprogram, call->convention, &call->parameters);
	if (is_c_or_cxx(subprogram))
		apply_convention(call);
	return true;
}

/*
 * In optimised code clang lets callers in the same file pass anything for an unused parameter. The
 * only sign is that the parameter has no location.
 */
static bool may_be_withheld(struct subprogram *subprogram, struct parameter *parameter)
{
	return subprogram->unit->compiler != COMPILER_GCC &&
	       !dwarf_hasattr(&parameter->located, DW_AT_location) &&
	       subprogram_is_optimised(subprogram);
}

/* A C function without a prototype is passed a double where it declares a float. */
static bool is_promoted(struct subprogram *subprogram, const struct variable *variable)
{
	return variable->value.type == SDTRACE_TYPE_FLOAT &&
	       !die_flag(&subprogram->die, DW_AT_prototyped) &&
	       language_is_c(die_language(&subprogram->die, subprogram->unit));
}

static bool keeps_register(struct object *object, struct code_range code, uint16_t number)
{
	struct decoder *decoder = debug_decoder(object);
	struct instruction next;
	bool writes = false;

	for (uint64_t at = code.start; !writes && at < code.end; at += next.length) {
		size_t size;
		const uint8_t *bytes = object_bytes(object, at, &size);

		if (!decoder || !bytes || !decode(decoder, bytes, size, at, &next) ||
		    decode_result_use(decoder, &next, number, &writes) == REGISTER_USE_UNKNOWN)
			return false;
	}
	return !writes;
}

/*
 * clang's locations begin only after the nops, fences and checks that it adds to a prologue. If
 * those instructions leave a register alone, it had the value from the start.
 */
static void locate_at_start(const struct call *call, struct parameter *parameter,
			    struct variable *out)
{
	struct location_query later = call->query;
	struct variable found;

	variable_locate(&call->query, &parameter->located, out);
	if (variable_is_readable(out) || later.subprogram->unit->compiler != COMPILER_CLANG ||
	    !call->convention || !location_is_list(&parameter->located))
		return;
	later.link_address = subprogram_prologue_end(later.subprogram);
	variable_locate(&later, &parameter->located, &found);

	const struct fetch *fetch = &found.value.fetch;

	if (variable_is_readable(&found) && !fetch_reads_memory(fetch) &&
	    fetch->index == FETCH_NO_REGISTER &&
	    register_list_has(&call->convention->integers, fetch->base) &&
	    keeps_register(later.object,
			   (struct code_range){call->query.link_address, later.link_address},
			   fetch->base))
		*out = found;
}

/*
 * In unoptimised code DWARF names only the slot that the prologue will fill. Even a slot in the
 * caller's frame may not hold the value yet.
 */
static void locate_parameter(const struct call *call, struct parameter *parameter,
			     struct variable *out)
{
	struct subprogram *subprogram = call->query.subprogram;

	if (subprogram->unit->compiler == COMPILER_GO || location_is_list(&parameter->located) ||
	    subprogram_tracks_variables(subprogram) ||
	    (subprogram_is_optimised(subprogram) && !call->is_misplaced))
		locate_at_start(call, parameter, out);
	else if (variable_declare(&parameter->declared, out))
		variable_refuse(out, "DWARF does not tell how it is passed; probe the function's "
				     "first line");
}

static void read_parameter(const struct call *call, struct parameter *parameter,
			   struct variable *out)
{
	struct subprogram *subprogram = call->query.subprogram;
	const struct argument_place *place =
		parameter->is_observed ? &parameter->observed : &parameter->place;

	if (!parameter->is_observed && (!call->by_convention || !parameter->is_placed)) {
		locate_parameter(call, parameter, out);
		return;
	}
	if (!variable_declare(&parameter->declared, out))
		return;
	if (!parameter->is_observed && is_promoted(subprogram, out))
		out->value.size = sizeof(double);
	if (may_be_withheld(subprogram, parameter))
		variable_refuse(out, OPTIMISED_OUT);
	else if (place->in_memory)
		variable_set_address(out, stack_address(call->convention, place->offset));
	else
		variable_set_value(out, fetch_register(place->number));
}

bool object_parameters(struct object *object, uint64_t function, struct variables *out)
{
	struct subprogram *subprogram = subprogram_described(object, function);
	struct call call;

	if (!subprogram)
		return true;

	bool done = call_read(object, subprogram, &call) && vec_reserve(out, call.parameters.count);

	for (size_t i = 0; done && i < call.parameters.count; i++)
		read_parameter(&call, &call.parameters.items[i], &out->items[out->count++]);
	vec_free(&call.parameters);
	return done;
}

static struct variable untyped_word(enum sdtrace_type type)
{
	return (struct variable){
		.value = {.type = type, .size = CONVENTION_WORD, .fetch = fetch_constant(0)}};
}

static void refuse_convention(const struct object *object, struct variable *out)
{
	variable_refuse(out, "the calling convention of this %s code is not known; name a register",
			dialect_name(object->facts.dialect));
}

/*
 * Where the convention cannot be followed, an argument stays the word that it is without DWARF. It
 * still gets the type of a parameter that DWARF locates in the same register.
 */
static void type_by_location(const struct call *call, struct variable *word)
{
	vec_each(parameter, &call->parameters) {
		struct variable found;

		read_parameter(call, parameter, &found);
		if (variable_is_readable(&found) && !found.has_length &&
		    !fetch_reads_memory(&word->value.fetch) &&
		    !fetch_reads_memory(&found.value.fetch) &&
		    found.value.fetch.base == word->value.fetch.base) {
			*word = found;
			return;
		}
	}
}

static struct parameter *parameter_with_word(const struct call *call, size_t index)
{
	vec_each(parameter, &call->parameters)
		if (parameter->is_placed && index >= parameter->first_word &&
		    index - parameter->first_word < parameter->place.integer_words)
			return parameter;
	return NULL;
}

/*
 * Whether DWARF seems to omit a parameter. gcc lists them all, so a misplaced parameter of gcc's
 * means another convention instead.
 */
static bool lacks_parameters(const struct call *call)
{
	struct subprogram *subprogram = call->query.subprogram;

	return call->is_misplaced && subprogram->unit->compiler != COMPILER_GCC &&
	       !subprogram_has_own_convention(subprogram);
}

/* Improves `out` from DWARF. On entry it is the raw word that the convention gives for `index`. */
static void refine_argument(const struct call *call, size_t index, struct variable *out)
{
	const struct convention *convention = call->convention;
	struct parameter *parameter = parameter_with_word(call, index);
	size_t in_registers = convention->integers.count;
	struct variable declared;

	if (lacks_parameters(call) || !is_c_or_cxx(call->query.subprogram) ||
	    !convention->place_argument) {
		type_by_location(call, out);
	} else if (parameter && variable_declare(&parameter->declared, &declared)) {
		read_parameter(call, parameter, out);
	} else if (!parameter && call->all_placed && !call->parameters.is_variadic &&
		   index >= call->used.integers) {
		size_t count = call->used.integers + call->word_count;

		variable_refuse(out, "there is no arg%zu: the function has %zu integer-class %s",
				index, count, count == 1 ? "argument" : "arguments");
	} else if (!call->by_convention) {
		variable_refuse(out, OPTIMISED_OUT);
	} else if (index >= in_registers && (parameter || call->all_placed)) {
		uint64_t start = parameter ? parameter->place.offset : call->used.stack;
		size_t first = parameter ? parameter->first_word : in_registers + call->word_count;

		variable_set_address(
			out, stack_address(convention, start + (index - first) * CONVENTION_WORD));
	} else if (index >= in_registers) {
		variable_refuse(out, "DWARF does not tell how the arguments before it are passed");
	}
}

void object_argument(struct object *object, uint64_t function, size_t index, struct variable *out)
{
	const struct convention *convention = object_convention(object, function);
	struct subprogram *subprogram = subprogram_described(object, function);
	struct call call;

	*out = untyped_word(SDTRACE_TYPE_UNSIGNED);
	if (!convention) {
		refuse_convention(object, out);
		return;
	}
	out->value.fetch = convention_integer_argument(convention, index);
	if (!subprogram)
		return;
	if (call_read(object, subprogram, &call))
		refine_argument(&call, index, out);
	else
		variable_refuse(out, "memory ran out while its type was read");
	vec_free(&call.parameters);
}

/* Finds the entry that has the result's type. In Go that is the first result. */
static bool find_result(struct subprogram *subprogram, Dwarf_Die *out)
{
	*out = subprogram->die;
	if (subprogram->unit->compiler != COMPILER_GO)
		return !returns_nothing(out);
	die_each_child(child, &subprogram->die)
		if (dwarf_tag(&child) == DW_TAG_formal_parameter && parameter_is_result(&child)) {
			*out = child;
			return true;
		}
	return false;
}

bool object_result(struct object *object, uint64_t function, struct variable *out)
{
	const struct convention *convention = object_convention(object, function);
	struct subprogram *subprogram = subprogram_described(object, function);
	Dwarf_Die result;

	*out = untyped_word(SDTRACE_TYPE_SIGNED);
	if (subprogram && !find_result(subprogram, &result)) {
		variable_refuse(out, "the function returns nothing");
		return false;
	}
	if (subprogram && !variable_declare(&result, out))
		return true;
	if (!convention) {
		refuse_convention(object, out);
		return true;
	}

	const struct register_list *registers = out->value.type == SDTRACE_TYPE_FLOAT
							? &convention->float_results
							: &convention->integer_results;

	variable_set_value(out, fetch_register(registers->numbers[0]));
	out->length = fetch_register(registers->numbers[1]);
	if (subprogram && variable_is_readable(out) &&
	    subprogram_may_be_changed(object, subprogram) &&
	    !result_is_delivered(object, subprogram, registers->numbers[0]))
		variable_refuse(out, OPTIMISED_OUT);
	return true;
}
