/* What the names of a field list stand for at an entry, at a return and at an instruction. */
#include "probe/scopes.h"

#include <stdio.h>

#include "arch/convention.h"
#include "object/flow.h"
#include "probe/compile.h"
#include "probe/parsed.h"

struct code_scope {
	struct scope scope;
	const struct convention *convention; /* or NULL */
	bool at_start;
};

#define refuse(operand, ...) \
	((void)snprintf((operand)->unreadable, sizeof((operand)->unreadable), __VA_ARGS__))

static bool knows_convention(const struct code_scope *own, struct operand *out)
{
	if (!own->convention)
		refuse(out, "the calling convention of %s is not known; name a register",
		       dialect_name(own->scope.facts->dialect));
	return own->convention;
}

static bool code_argument(const struct scope *scope, size_t index, struct operand *out)
{
	const struct code_scope *own = container_of(scope, const struct code_scope, scope);

	*out = (struct operand){.type = SDTRACE_TYPE_UNSIGNED, .size = CONVENTION_WORD};
	if (!own->at_start)
		refuse(out, "arg%zu is known only at a function's start; name a register", index);
	else if (knows_convention(own, out))
		out->fetch = convention_integer_argument(own->convention, index);
	return true;
}

static void code_result(const struct scope *scope, struct operand *out)
{
	const struct code_scope *own = container_of(scope, const struct code_scope, scope);

	*out = (struct operand){.type = SDTRACE_TYPE_SIGNED, .size = CONVENTION_WORD};
	if (knows_convention(own, out))
		out->fetch = fetch_register(own->convention->integer_results.numbers[0]);
}

static void code_variable(const struct scope *scope, const char *name, struct operand *out)
{
	(void)scope;
	*out = (struct operand){.type = SDTRACE_TYPE_UNSIGNED};
	refuse(out, "no variable '%.60s' is known here", name);
}

static struct code_scope code_scope(struct object *object, uint64_t link_address, bool at_start)
{
	const struct object_facts *facts = object_facts(object);

	return (struct code_scope){
		.scope = {facts, code_argument, EXPRESSION_MAX_ARGUMENT + 1, code_result,
			  code_variable},
		.convention = convention_for(facts->machine, facts->is_64_bit,
					     object_has_go_convention(object, link_address)),
		.at_start = at_start,
	};
}

int plan_at_entry(const struct probe *probe, struct object *object, uint64_t function,
		  struct plan *out, struct error *err)
{
	struct code_scope own = code_scope(object, function, true);

	return compile_fields(&own.scope, &probe->fields, out, err);
}

int plan_at_return(const struct probe *probe, struct object *object, uint64_t function,
		   struct plan *out, struct error *err)
{
	struct code_scope own = code_scope(object, function, false);
	char name[] = "retval";
	struct field_request retval = {.name = name, .value = {.source = SOURCE_RESULT}};
	struct field_requests defaults = {&retval, 1, 1};

	return compile_fields(&own.scope, probe->lists_fields ? &probe->fields : &defaults, out,
			      err);
}

int plan_at_instruction(const struct probe *probe, struct object *object, uint64_t link_address,
			struct plan *out, struct error *err)
{
	struct symbol function;
	bool at_start = object_function_at(object, link_address, &function) &&
			function.link_address == link_address && !strstr(function.name, ".cold");
	struct code_scope own = code_scope(object, link_address, at_start);

	return compile_fields(&own.scope, &probe->fields, out, err);
}

int resolve_line(const struct probe *probe, struct object *object, struct sites *out,
		 struct error *err)
{
	(void)object;
	(void)out;
	return fail(err, ENOTSUP, "%s: this version cannot probe source lines", probe->text);
}
