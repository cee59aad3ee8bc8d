#include "lang/compile.h"

#include <stdio.h>

#include "arch/flow.h"
#include "elf/go.h"
#include "lang/fields.h"
#include "lang/lower.h"
#include "lang/parsed.h"
#include "lang/sequences.h"

static struct lowering begin(struct ir *ir, const struct scope *scope,
			     const struct probe_spec *probe)
{
	struct lowering lowering = {
		.ir = ir,
		.scope = scope,
		.clauses = &probe->clauses,
		.wants_few_labels = !probe->lists_fields && glob_has_wildcards(&probe->name),
	};

	if (probe->clauses.reads_entry && scope->entry &&
	    object_has_go_convention(scope->object, scope->link_address)) {
		struct fetch goroutine = flow_goroutine(), top = flow_goroutine_stack_top();

		/* A goroutine's descriptor starts with the bottom of its stack. */
		lowering.stack_bottom =
			ir_entry(ir, ir_load(ir, ir_fetch(ir, &goroutine), CONVENTION_WORD, false));
		lowering.stack_top = ir_entry(ir, ir_fetch(ir, &top));
	}
	return lowering;
}

static int finish(struct lowering *lowering, struct plan *out, struct error *err)
{
	lowering->may_search = true;
	if (lowering->clauses->filter)
		ir_set_filter(lowering->ir, lower_condition(lowering, lowering->clauses->filter));
	bump_free(&lowering->variables);
	*out = (struct plan){0};
	return plan_make(out, lowering->ir) ? 0 : fail_memory(err);
}

int compile_fields(const struct scope *scope, const struct probe_spec *probe, struct plan *out,
		   struct error *err)
{
	struct value values[PLAN_MAX_FIELDS];
	struct ir ir = {0};
	struct lowering lowering = begin(&ir, scope, probe);

	lowering.fields = values;
	lowering.may_search = true;
	for (size_t i = 0; i < probe->clauses.fields.count; i++) {
		const struct field_request *field = &probe->clauses.fields.items[i];

		values[i] = lower_expression(&lowering, field->value);
		add_field(&lowering, field->name, &values[i]);
	}
	return finish(&lowering, out, err);
}

static void add_variable(struct lowering *lowering, const char *name,
			 const struct variable *variable)
{
	struct value value = unwrapped(lowering, value_of_variable(lowering, variable));

	add_field(lowering, name, &value);
}

int compile_all_arguments(const struct scope *scope, const struct probe_spec *probe, size_t count,
			  struct plan *out, struct error *err)
{
	struct ir ir = {0};
	struct lowering lowering = begin(&ir, scope, probe);

	for (size_t i = 0; i < count; i++) {
		struct variable argument;
		char name[32];

		scope->argument(scope, i, &argument);
		snprintf(name, sizeof(name), "arg%zu", i);
		add_variable(&lowering, name, &argument);
	}
	return finish(&lowering, out, err);
}

/* C++ lets a parameter go without a name, and gives all the parameters of a pack the same name. */
static bool lacks_own_name(const struct variable *variables, size_t index)
{
	const char *name = variables[index].name;

	for (size_t i = 0; name && i < index; i++)
		if (variables[i].name && !strcmp(variables[i].name, name))
			return true;
	return !name;
}

int compile_variables(const struct scope *scope, const struct probe_spec *probe,
		      const struct variable *variables, size_t count, struct plan *out,
		      struct error *err)
{
	struct ir ir = {0};
	struct lowering lowering = begin(&ir, scope, probe);

	for (size_t i = 0; i < count; i++) {
		const char *name = variables[i].name;
		AUTO_FREE char *numbered = NULL;

		if (lacks_own_name(variables, i)) {
			numbered = format_new("%s#%zu", name ? name : "", i);
			name = numbered;
		}
		if (name)
			add_variable(&lowering, name, &variables[i]);
		else
			ir.out_of_memory = true;
	}
	return finish(&lowering, out, err);
}
