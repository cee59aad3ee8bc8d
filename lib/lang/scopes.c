/* What the names of a field list stand for at an entry, a return, an instruction and a line. */
#include "lang/scopes.h"

#include <stdio.h>

#include "dwarf/frame_address.h"
#include "dwarf/globals.h"
#include "dwarf/inline_parameters.h"
#include "dwarf/inline_tree.h"
#include "dwarf/locals.h"
#include "dwarf/parameters.h"
#include "elf/eh_frame.h"
#include "elf/function_convention.h"
#include "elf/go.h"
#include "elf/names.h"
#include "elf/symbols.h"
#include "lang/compile.h"
#include "lang/parsed.h"

struct code_scope {
	struct scope scope;
	struct code_place place; /* at a return: the function's start, or an INLINED_ value */
};

static const struct code_place *place_of(const struct scope *scope)
{
	return &container_of(scope, const struct code_scope, scope)->place;
}

#define refuse(out, ...)                                                  \
	(*(out) = (struct variable){.value.type = SDTRACE_TYPE_UNSIGNED}, \
	 (void)snprintf((out)->value.unreadable, sizeof((out)->value.unreadable), __VA_ARGS__))

static void code_argument(const struct scope *scope, size_t index, struct variable *out)
{
	if (place_of(scope)->at_start)
		object_argument(scope->object, place_of(scope)->link_address, index, out);
	else
		refuse(out,
		       "arg%zu is known only at a function's start; name a register or a variable",
		       index);
}

static void plain_argument(const struct scope *scope, size_t index, struct variable *out)
{
	object_plain_argument(scope->object, place_of(scope)->link_address, index, out);
}

static void copy_argument(const struct scope *scope, size_t index, struct variable *out)
{
	object_inlined_argument(scope->object, place_of(scope), index, out);
}

static void part_argument(const struct scope *scope, size_t index, struct variable *out)
{
	(void)scope;
	refuse(out, "the start of this call was inlined, and without DWARF its arg%zu is not known",
	       index);
}

/* Returns false if the function has no such result. */
static bool find_result(struct object *object, uint64_t function, size_t index,
			struct variable *out)
{
	if (function > INLINED_WITHOUT_RESULT)
		return object_result(object, function, index, out);
	refuse(out, "%s",
	       function == INLINED_WITH_RESULT
		       ? "the call was inlined, and its result has no known place"
		       : "the function returns nothing");
	out->value.type = SDTRACE_TYPE_SIGNED;
	return function == INLINED_WITH_RESULT;
}

static void code_result(const struct scope *scope, size_t index, struct variable *out)
{
	find_result(scope->object, place_of(scope)->link_address, index, out);
}

static void plain_result(const struct scope *scope, size_t index, struct variable *out)
{
	object_plain_result(scope->object, place_of(scope)->link_address, index, out);
}

static void code_variable(const struct scope *scope, const char *name, struct variable *out)
{
	object_variable(scope->object, place_of(scope), name, out);
}

static bool is_parameter(const struct scope *entry, const char *name)
{
	const struct code_place *place = place_of(entry);
	AUTO_VEC struct variables parameters = {0};

	if (!(entry->argument == copy_argument
		      ? object_inlined_parameters(entry->object, place, &parameters)
		      : object_parameters(entry->object, place->link_address, &parameters)))
		return false;
	vec_each(parameter, &parameters)
		if (parameter->name && !strcmp(parameter->name, name))
			return true;
	return false;
}

/* A parameter hides a global here too, as it does in the source. */
static void return_variable(const struct scope *scope, const char *name, struct variable *out)
{
	if (!scope->entry || !is_parameter(scope->entry, name)) {
		object_global(scope->object, scope->link_address, name, out);
		return;
	}
	refuse(out, "the parameter '%.40s' is gone at a return; write entry(%.40s)", name, name);
	out->lookup = NAME_NOT_FOUND;
}

typedef void argument_finder(const struct scope *scope, size_t index, struct variable *out);

static struct code_scope scope_at(struct object *object, struct code_place place,
				  argument_finder *argument)
{
	return (struct code_scope){
		.scope = {.object = object,
			  .link_address = place.link_address,
			  .argument = argument,
			  .variable = code_variable},
		.place = place,
	};
}

static struct code_scope scope_at_entry(const struct probe_spec *probe, struct object *object,
					uint64_t function)
{
	return scope_at(object, (struct code_place){.link_address = function, .at_start = true},
			probe->symbols_only ? plain_argument : code_argument);
}

static int plan_listed(const struct probe_spec *probe, struct code_scope own, struct plan *out,
		       struct error *err)
{
	return compile_fields(&own.scope, probe, out, err);
}

/* Frees the variables. */
static int plan_found(const struct probe_spec *probe, struct code_scope own,
		      struct variables *variables, bool is_complete, struct plan *out,
		      struct error *err)
{
	size_t count = MIN(variables->count, PLAN_MAX_FIELDS - PLAN_OWN_FIELDS);

	*out = (struct plan){0};

	int result = is_complete ? compile_variables(&own.scope, probe, variables->items, count,
						     out, err)
				 : fail_memory(err);

	vec_free(variables);
	return result;
}

int plan_at_entry(const struct probe_spec *probe, struct object *object, uint64_t function,
		  struct plan *out, struct error *err)
{
	struct code_scope own = scope_at_entry(probe, object, function);
	struct variables parameters = {0};

	if (probe->lists_fields || probe->symbols_only)
		return plan_listed(probe, own, out, err);
	return plan_found(probe, own, &parameters, object_parameters(object, function, &parameters),
			  out, err);
}

int plan_at_part(const struct probe_spec *probe, struct object *object, uint64_t part,
		 struct plan *out, struct error *err)
{
	return plan_listed(
		probe, scope_at(object, (struct code_place){.link_address = part}, part_argument),
		out, err);
}

int plan_at_copy(const struct probe_spec *probe, struct object *object,
		 const struct code_place *place, struct plan *out, struct error *err)
{
	struct code_scope own = scope_at(object, *place, copy_argument);
	struct variables parameters = {0};

	if (probe->lists_fields)
		return plan_listed(probe, own, out, err);
	return plan_found(probe, own, &parameters,
			  object_inlined_parameters(object, place, &parameters), out, err);
}

/* `entry` may be NULL. */
static int plan_at_end(const struct probe_spec *probe, struct object *object, uint64_t result_of,
		       const struct code_scope *entry, struct plan *out, struct error *err)
{
	struct code_scope own = {
		.scope = {.object = object,
			  .link_address = entry ? entry->scope.link_address : 0,
			  .result = probe->symbols_only ? plain_result : code_result,
			  .variable = return_variable,
			  .entry = entry ? &entry->scope : NULL},
		.place.link_address = result_of,
	};
	struct variable result;

	if (probe->lists_fields)
		return plan_listed(probe, own, out, err);

	bool has_result = (probe->symbols_only ? object_plain_result
					       : find_result)(object, result_of, 0, &result);

	result.name = "retval";
	return compile_variables(&own.scope, probe, &result, has_result ? 1 : 0, out, err);
}

int plan_at_return(const struct probe_spec *probe, struct object *object, uint64_t function,
		   struct plan *out, struct error *err)
{
	struct code_scope entry = scope_at_entry(probe, object, function);

	return plan_at_end(probe, object, function,
			   function > INLINED_WITHOUT_RESULT ? &entry : NULL, out, err);
}

int plan_at_copy_end(const struct probe_spec *probe, struct object *object, uint64_t result_of,
		     const struct code_place *start, struct plan *out, struct error *err)
{
	struct code_scope entry = scope_at(object, *start, copy_argument);

	return plan_at_end(probe, object, result_of, &entry, out, err);
}

/*
 * Where there is no symbol, a function starts at an unwind entry that begins with an empty frame.
 */
static bool starts_function(struct object *object, uint64_t link_address)
{
	const struct convention *convention;
	struct symbol symbol;
	struct code_range range;
	uint16_t number;
	int64_t offset;

	if (object_function_at(object, link_address, &symbol))
		return symbol.link_address == link_address &&
		       (name_split(symbol.name).role != FUNCTION_COLD ||
			object_has_go_convention(object, link_address));
	convention = object_convention(object, link_address);
	return convention && object_code_range(object, link_address, &range) &&
	       range.start == link_address &&
	       object_frame_address(object, link_address, &number, &offset) &&
	       number == convention->stack_pointer && offset == convention->frame_offset;
}

int plan_at_instruction(const struct probe_spec *probe, struct object *object,
			uint64_t link_address, struct plan *out, struct error *err)
{
	struct code_place place = {
		.link_address = link_address,
		.at_start = (probe->clauses.fields.count > 0 || probe->has_filter) &&
			    starts_function(object, link_address),
	};

	return plan_listed(probe, scope_at(object, place, code_argument), out, err);
}

int plan_at_line(const struct probe_spec *probe, struct object *object,
		 const struct code_place *place, struct plan *out, struct error *err)
{
	struct code_scope own = scope_at(object, *place, code_argument);
	struct variables locals = {0};

	if (probe->lists_fields)
		return plan_listed(probe, own, out, err);
	return plan_found(probe, own, &locals, object_locals(object, place, &locals), out, err);
}
