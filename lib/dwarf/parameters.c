/*
 * DWARF names a location for each parameter, but at a function's first instruction most of those
 * are stack slots that the prologue has yet to fill. So a parameter is taken from the first of
 * these sources that applies:
 *
 * - The prologue's own moves, traced back from the slot (prologue_moves.c). This also works where
 *   DWARF omits a parameter, or the function has a convention that DWARF does not name.
 * - The calling convention, applied to the types of the parameters (call.c). It is not used
 *   if the compiler may have changed how the function is called, or if DWARF or the prologue
 *   contradicts it.
 * - DWARF's location at the entry, where the compiler has tracked the variable that far.
 *
 * Otherwise the parameter is refused with a reason, since a wrong value is worse than none. A
 * result is where the convention says, unless the compiler has dropped it (callers.c).
 */
#include "dwarf/parameters.h"

#include "arch/code.h"
#include "arch/register_names.h"
#include "dwarf/call.h"
#include "dwarf/callers.h"
#include "dwarf/debug_info.h"
#include "dwarf/die.h"
#include "dwarf/frame_address.h"
#include "dwarf/locations.h"
#include "dwarf/prologue.h"
#include "dwarf/type_layout.h"
#include "dwarf/types.h"
#include "elf/function_convention.h"
#include "elf/object.h"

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
	       variable->value.size == sizeof(float) &&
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

/* Returns how far the stack pointer has moved since the start, or 0 if that is not known. */
static int64_t frame_size_at(const struct call *call, uint64_t link_address)
{
	uint16_t number;
	int64_t offset;

	return object_frame_address(call->query.object, link_address, &number, &offset) &&
			       number == call->convention->stack_pointer
		       ? offset - call->convention->frame_offset
		       : 0;
}

/*
 * clang's locations begin only after the nops, fences and checks that it adds to a prologue. If
 * those instructions leave a register alone, it had the value from the start. Rust's arguments on
 * the stack are described only from there on too, and no convention tells where they are.
 */
static void locate_at_start(const struct call *call, struct parameter *parameter,
			    struct variable *out)
{
	const struct convention *convention = call->convention;
	struct subprogram *subprogram = call->query.subprogram;
	struct location_query later = call->query;
	struct variable found;

	variable_locate(&call->query, &parameter->located, out);
	if (variable_is_readable(out) || subprogram->unit->compiler != COMPILER_CLANG ||
	    !convention || !location_is_list(&parameter->located))
		return;
	later.link_address = subprogram_prologue_end(subprogram);
	if (!subprogram_is_c_or_cxx(subprogram))
		later.stack_shift = frame_size_at(call, later.link_address);
	variable_locate(&later, &parameter->located, &found);

	struct code_range before = {call->query.link_address, later.link_address};
	uint64_t doubtful = variable_registers(&found);

	if (!variable_is_readable(&found) || !doubtful)
		return;
	if (later.stack_shift)
		doubtful &= ~register_bit(convention->stack_pointer);
	for (size_t i = 0; i < convention->integers.count; i++) {
		uint16_t number = convention->integers.numbers[i];

		if (doubtful & register_bit(number) && keeps_register(later.object, before, number))
			doubtful &= ~register_bit(number);
	}
	if (!doubtful)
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
	bool is_placed = call_is_placed(call, parameter);

	if (!parameter->is_observed && !is_placed) {
		locate_parameter(call, parameter, out);
		if (call_disproves(call, parameter))
			variable_refuse(out, OPTIMISED_OUT);
		return;
	}
	if (!variable_declare(&parameter->declared, out))
		return;

	struct argument_place place = is_placed ? parameter->place : parameter->observed;

	if (!parameter->is_observed && is_promoted(subprogram, out)) {
		place.pieces[0].size = sizeof(double);
		out->value.size = sizeof(double);
		out->type = (struct type){0};
	}
	if (!call_is_go(call) && may_be_withheld(subprogram, parameter))
		variable_refuse(out, OPTIMISED_OUT);
	else
		variable_set_place(out, call->convention, &place);
}

bool object_parameters(struct object *object, uint64_t function, struct variables *out)
{
	struct subprogram *subprogram = subprogram_described(object, function);
	AUTO_CALL struct call call = {0};

	if (!subprogram)
		return true;
	if (!call_read(object, subprogram, &call) || !vec_reserve(out, call.parameters.count))
		return false;
	vec_each(parameter, &call.parameters)
		read_parameter(&call, parameter, &out->items[out->count++]);
	return true;
}

/* ---- argN ---- */

static struct variable variable_word(enum sdtrace_type type)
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
 * still gets the type of a parameter that DWARF locates in the same place.
 */
static void type_by_location(const struct call *call, struct variable *word)
{
	AUTO_IR struct ir ir = {0};

	vec_each(parameter, &call->parameters) {
		struct variable found;

		read_parameter(call, parameter, &found);
		variable_forgo_callers(&found);
		if (variable_is_readable(&found) && !found.is_compound &&
		    variable_read(&found, &ir, 0, found.value.size) ==
			    variable_read(word, &ir, 0, found.value.size) &&
		    !ir.out_of_memory) {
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

static void refuse_index(size_t index, size_t count, struct variable *out)
{
	variable_refuse(out, "there is no arg%zu: the function has %zu integer-class %s", index,
			count, count == 1 ? "argument" : "arguments");
}

static void find_on_stack(const struct call *call, uint64_t offset, struct variable *out)
{
	variable_set_place(out, call->convention,
			   &(struct argument_place){.in_memory = true, .offset = offset});
}

/* On the stack Go packs its arguments, so each integer there is a word, however narrow it is. */
static void refine_go_argument(const struct call *call, size_t index, struct variable *out)
{
	const struct go_call *go = &call->go;
	struct variable declared;
	uint64_t offset, size;

	if (go->fit == GO_FIT_EXACT && index >= go->word_count) {
		refuse_index(index, go->word_count, out);
		return;
	}
	if (go->fit == GO_FIT_NONE || index < go->register_words || index >= go->word_count) {
		type_by_location(call, out);
		return;
	}
	vec_each(parameter, &call->parameters) {
		if (!parameter->place.in_memory || index < parameter->first_word ||
		    !go_integer_in(&parameter->declared, index - parameter->first_word, &offset,
				   &size))
			continue;
		if (variable_declare_scalar(&parameter->declared, &declared))
			*out = declared;
		out->value.size = (size_t)size;
		find_on_stack(call, parameter->place.offset + offset, out);
	}
}

/* Improves `out` from DWARF. On entry it is the raw word that the convention gives for `index`. */
static void refine_argument(const struct call *call, size_t index, struct variable *out)
{
	struct parameter *parameter = parameter_with_word(call, index);
	size_t in_registers = call->convention->integers.count;
	struct variable declared;

	if (call_is_go(call)) {
		refine_go_argument(call, index, out);
	} else if (lacks_parameters(call) || !subprogram_is_c_or_cxx(call->query.subprogram)) {
		type_by_location(call, out);
	} else if (parameter && variable_declare_scalar(&parameter->declared, &declared)) {
		read_parameter(call, parameter, out);
	} else if (!parameter && call->all_placed && !call->parameters.is_variadic &&
		   index >= call->used.integers) {
		refuse_index(index, call->used.integers + call->word_count, out);
	} else if (!call->by_convention) {
		variable_refuse(out, OPTIMISED_OUT);
	} else if (index >= in_registers && (parameter || call->all_placed)) {
		uint64_t start = parameter ? parameter->place.offset : call->used.stack;
		size_t first = parameter ? parameter->first_word : in_registers + call->word_count;

		find_on_stack(call, start + (index - first) * CONVENTION_WORD, out);
	} else if (index >= in_registers) {
		variable_refuse(out, "DWARF does not tell how the arguments before it are passed");
	}
}

/* `subprogram` may be NULL. */
static void find_argument(struct object *object, uint64_t function, struct subprogram *subprogram,
			  size_t index, struct variable *out)
{
	const struct convention *convention = object_convention(object, function);
	AUTO_CALL struct call call = {0};

	*out = variable_word(SDTRACE_TYPE_UNSIGNED);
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
}

void object_argument(struct object *object, uint64_t function, size_t index, struct variable *out)
{
	find_argument(object, function, subprogram_described(object, function), index, out);
}

void object_plain_argument(struct object *object, uint64_t function, size_t index,
			   struct variable *out)
{
	find_argument(object, function, NULL, index, out);
}

/* ---- Results ---- */

static struct argument_place in_register(uint16_t number)
{
	struct argument_place place = {0};

	place_in_register(number, 0, CONVENTION_WORD, &place);
	return place;
}

/*
 * Rust's convention is its own, and changes. But a pair of whole words, such as a &str, has always
 * come back in two registers, and what is larger than any pair in memory.
 */
static bool place_rust_result(const struct call *call, struct argument_place *out)
{
	struct subprogram *subprogram = call->query.subprogram;
	struct value_layout layout;
	size_t words = 0;

	if (die_language(&subprogram->die, subprogram->unit) != DW_LANG_Rust ||
	    !type_layout(&subprogram->die, subprogram->unit, &layout))
		return false;
	for (size_t i = 0; i < layout.part_count; i++)
		words += layout.parts[i].kind == PART_INTEGER &&
			 layout.parts[i].size == CONVENTION_WORD;
	return (words * CONVENTION_WORD == layout.size ||
		layout.size > (uint64_t)4 * CONVENTION_WORD) &&
	       !layout.has_array &&
	       call->convention->place_result(&layout, &(struct call_state){0}, out);
}

/* Returns NULL, or why the place of a compound result is not known. */
static const char *place_compound(const struct call *call, struct argument_place *out)
{
	*out = call->result;
	if (call->has_other_convention ||
	    (!call->result_is_placed && !place_rust_result(call, out)))
		return "DWARF does not tell how it is returned";
	if (out->piece_count)
		return NULL;
	return out->by_reference ? "it is returned in memory, and arm64 does not keep the address; "
				   "read it through entry(%x8)"
				 : "it is not returned in a register that can be read";
}

/* A compiler that drops one part of a result may move the others, so all have to be there. */
static bool is_delivered(struct object *object, struct subprogram *subprogram,
			 const struct argument_place *place)
{
	if (!subprogram_may_be_changed(object, subprogram))
		return true;
	for (size_t i = 0; i < place->piece_count; i++)
		if (!result_is_delivered(object, subprogram, place->pieces[i].number))
			return false;
	return true;
}

static void locate_result(struct object *object, struct subprogram *subprogram,
			  const struct convention *convention, struct variable *out)
{
	struct argument_place place = in_register(out->value.type == SDTRACE_TYPE_FLOAT
							  ? convention->float_results.numbers[0]
							  : convention->integer_results.numbers[0]);
	AUTO_CALL struct call call = {0};
	const char *problem = NULL;

	if (out->is_compound)
		problem = call_read(object, subprogram, &call)
				  ? place_compound(&call, &place)
				  : "memory ran out while its type was read";
	if (problem)
		variable_refuse(out, "%s", problem);
	else if (!is_delivered(object, subprogram, &place))
		variable_refuse(out, OPTIMISED_OUT);
	else
		variable_set_place(out, convention, &place);
}

static bool refuse_result(size_t index, size_t count, struct variable *out)
{
	if (count == 0)
		variable_refuse(out, "the function returns nothing");
	else
		variable_refuse(out, "there is no retval%zu: the function has %zu result%s", index,
				count, count == 1 ? "" : "s");
	return false;
}

static bool find_go_result(struct object *object, struct subprogram *subprogram, size_t index,
			   struct variable *out)
{
	AUTO_CALL struct call call = {0};

	if (!call_read(object, subprogram, &call)) {
		variable_refuse(out, "memory ran out while its type was read");
		return true;
	}
	if (index >= call.go.results.count)
		return refuse_result(index, call.go.results.count, out);

	struct parameter *result = &call.go.results.items[index];

	if (!variable_declare(&result->declared, out))
		return true;
	/* On the stack, the results follow the arguments. */
	if (!result->is_placed || (result->place.in_memory && call.go.fit == GO_FIT_NONE))
		variable_refuse(out, "DWARF does not tell how it is returned");
	else
		variable_set_place(out, call.convention, &result->place);
	return true;
}

/* `subprogram` may be NULL. */
static bool find_result(struct object *object, uint64_t function, struct subprogram *subprogram,
			size_t index, struct variable *out)
{
	const struct convention *convention = object_convention(object, function);
	bool is_go = convention && !convention->place_argument;

	*out = variable_word(SDTRACE_TYPE_SIGNED);
	if (subprogram && is_go)
		return find_go_result(object, subprogram, index, out);
	if (subprogram && subprogram->unit->compiler != COMPILER_GO &&
	    subprogram_returns_nothing(subprogram))
		return refuse_result(index, 0, out);
	if (!convention)
		refuse_convention(object, out);
	else if (index >= (is_go ? convention->integer_results.count : 1U))
		return refuse_result(index, is_go ? convention->integer_results.count : 1, out);
	else if (!subprogram)
		out->value.fetch = fetch_register(convention->integer_results.numbers[index]);
	else if (variable_declare(&subprogram->die, out))
		locate_result(object, subprogram, convention, out);
	return convention || index == 0;
}

bool object_result(struct object *object, uint64_t function, size_t index, struct variable *out)
{
	return find_result(object, function, subprogram_described(object, function), index, out);
}

bool object_plain_result(struct object *object, uint64_t function, size_t index,
			 struct variable *out)
{
	return find_result(object, function, NULL, index, out);
}
