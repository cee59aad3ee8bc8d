/*
 * What a function is called with and what it returns. At its start, most of DWARF's locations are
 * slots that the prologue has yet to fill, so the calling convention decides wherever it holds.
 */
#include "dwarf/arrivals.h"
#include "elf/flow.h"
#include "elf/thunks.h"

#define MAX_PARAMETERS 256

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

const struct convention *object_convention(struct object *object, uint64_t function)
{
	bool is_go = object_has_go_convention(object, function);
	struct symbol symbol;

	/* Go's assembly, and old Go, pass everything in a layout of their own. */
	if (!is_go && object_is_go(object)) {
		if (!object_function_at(object, function, &symbol))
			return NULL;

		struct span stem = name_split(symbol.name).stem;

		if (memchr(stem.text, '.', stem.length))
			return NULL;
	}
	return convention_for(object->facts.machine, object->facts.is_64_bit, is_go);
}

/* gcc renames a function whose parameters it changes; clang changes any that is private. */
bool subprogram_may_be_changed(struct object *object, struct subprogram *subprogram)
{
	struct object *source = symbols_richest(object);
	const struct symbol *symbol = symbols_function_at(source, subprogram->first.start);

	if (subprogram->unit->compiler == COMPILER_GO)
		return false;
	if (symbol && name_split(symbol->name).role != FUNCTION_WHOLE)
		return true;
	if (symbol && (subprogram->unit->compiler == COMPILER_GCC ||
		       container_of(symbol, const struct elf_symbol, symbol)->binding != STB_LOCAL))
		return false;
	return subprogram_is_optimised(subprogram);
}

bool parameter_is_result(Dwarf_Die *die)
{
	return die_flag(die, DW_AT_variable_parameter);
}

struct collector {
	struct parameters *parameters;
	bool is_go;
	bool failed;
};

static bool collect(void *context, Dwarf_Die *die)
{
	struct collector *collector = context;
	struct parameters *parameters = collector->parameters;
	int tag = dwarf_tag(die);

	parameters->is_variadic |= tag == DW_TAG_unspecified_parameters;
	if (tag == DW_TAG_formal_parameter && parameters->count < MAX_PARAMETERS &&
	    !(collector->is_go && parameter_is_result(die)))
		collector->failed |= !vec_push(
			parameters, (struct parameter){.declared = *die, .located = *die});
	return tag == DW_TAG_GNU_formal_parameter_pack;
}

/* gcc declares these for every constructor and destructor, and passes them to few. */
static bool is_phantom(struct parameter *parameter)
{
	const char *name = dwarf_diename(&parameter->declared);

	return parameter->located.addr == parameter->declared.addr && name &&
	       (!strcmp(name, "__in_chrg") || !strcmp(name, "__vtt_parm"));
}

/* A copy of a function may list its parameters in any order, or not at all. */
static bool collect_from_origin(Dwarf_Die *origin, struct parameters *own)
{
	struct parameters all = {0};
	struct collector collector = {.parameters = &all};
	size_t matched = 0;

	die_walk(origin, collect, &collector);
	vec_each(copy, own) {
		const void *original = die_origin(&copy->declared).addr;

		vec_each(parameter, &all)
			if (parameter->declared.addr == original) {
				parameter->located = copy->declared;
				matched++;
			}
	}
	vec_keep(parameter, &all, !is_phantom(parameter));
	/* gcc does not always tie the members of a parameter pack to their originals. */
	if (collector.failed || (matched < own->count && own->count >= all.count)) {
		vec_free(&all);
		return !collector.failed;
	}
	vec_free(own);
	*own = all;
	return true;
}

bool parameters_collect(struct subprogram *subprogram, struct parameters *out)
{
	struct collector collector = {out, subprogram->unit->compiler == COMPILER_GO, false};
	Dwarf_Die origin = die_origin(&subprogram->die);

	die_walk(&subprogram->die, collect, &collector);
	if (collector.failed || collector.is_go || origin.addr == subprogram->die.addr)
		return !collector.failed;
	return collect_from_origin(&origin, out);
}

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
	struct value_shape shape;

	return returns_nothing(&subprogram->die) ||
	       (type_shape(&subprogram->die, subprogram->unit, &shape) &&
		call->convention->place_result(&shape, &call->used));
}

/* Past a parameter that cannot be placed, none can. */
static void place_parameters(struct call *call)
{
	const struct convention *convention = call->convention;
	struct value_shape shape;

	if (!place_result(call))
		return;
	vec_each(parameter, &call->parameters) {
		struct argument_place *place = &parameter->place;

		if (!type_shape(&parameter->declared, call->query.subprogram->unit, &shape) ||
		    !convention->place_argument(&shape, &call->used, place))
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

static bool arrived_elsewhere(const struct parameter *parameter)
{
	const struct argument_place *place = &parameter->place, *arrival = &parameter->arrival;

	if (!parameter->is_placed || !parameter->has_arrival)
		return false;
	if (place->in_memory != arrival->in_memory)
		return true;
	return place->in_memory ? place->offset != arrival->offset
				: place->number != arrival->number;
}

static void apply_convention(struct call *call)
{
	struct subprogram *subprogram = call->query.subprogram;

	call->by_convention = die_number(&subprogram->die, DW_AT_calling_convention,
					 DW_CC_normal) == DW_CC_normal &&
			      !subprogram_may_be_changed(call->query.object, subprogram);
	vec_each(parameter, &call->parameters) {
		call->is_misplaced |= arrived_elsewhere(parameter);
		if (call->is_misplaced ||
		    (subprogram->unit->compiler == COMPILER_GCC && contradicts(call, parameter)))
			call->by_convention = false;
	}
	/* Such code reuses registers so freely that only its disagreement can be relied on. */
	if (call->is_misplaced && subprogram_is_optimised(subprogram) &&
	    !subprogram_tracks_variables(subprogram))
		vec_each(parameter, &call->parameters)
			parameter->has_arrival = false;
}

/* False if memory ran out. The caller frees the parameters. */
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
	/* Go's DWARF leaves out blank parameters, so there is no telling what else takes a place.
	 */
	if (!call->convention || !call->convention->place_argument)
		return true;
	if (is_c_or_cxx(subprogram))
		place_parameters(call);
	arrivals_find(object, subprogram, call->convention, &call->parameters);
	if (is_c_or_cxx(subprogram))
		apply_convention(call);
	return true;
}

/* clang lets callers in the same file pass anything for an unused one, and drops its location. */
static bool may_be_withheld(struct subprogram *subprogram, struct parameter *parameter)
{
	return subprogram->unit->compiler != COMPILER_GCC &&
	       !dwarf_hasattr(&parameter->located, DW_AT_location) &&
	       subprogram_is_optimised(subprogram);
}

/* A function in the old style of C gets a double for a float. */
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
 * clang's locations begin after the nops, fences and checks that it adds to a prologue. A register
 * that those leave alone had the value from the start.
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
	later.link_address = subprogram_body(later.subprogram);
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

/* Unoptimised code has only the slot that its prologue will fill, even in the caller's frame. */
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
		parameter->has_arrival ? &parameter->arrival : &parameter->place;

	if (!parameter->has_arrival && (!call->by_convention || !parameter->is_placed)) {
		locate_parameter(call, parameter, out);
		return;
	}
	if (!variable_declare(&parameter->declared, out))
		return;
	if (!parameter->has_arrival && is_promoted(subprogram, out))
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

/* Where the convention cannot be followed: the word is as without DWARF, but may get a type. */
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

/* gcc lists every parameter, so there a surprise means another convention. */
static bool lacks_parameters(const struct call *call)
{
	struct subprogram *subprogram = call->query.subprogram;

	return call->is_misplaced && subprogram->unit->compiler != COMPILER_GCC &&
	       !subprogram_has_own_convention(subprogram);
}

/* `out` starts as the word that it would be without DWARF. */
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

/* The entry whose type is the result's: in Go, that of the first. */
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
