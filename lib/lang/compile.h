/* From field expressions to the fetch plan of one site. */
#pragma once

#include "dwarf/variables.h"
#include "lang/parsed.h"

/* What the sources of expressions stand for at a site. The parser lets a marker use only argN. */
struct scope {
	const struct object_facts *facts;
	void (*argument)(const struct scope *scope, size_t index, struct variable *out);
	void (*result)(const struct scope *scope, struct variable *out);
	void (*variable)(const struct scope *scope, const char *name, struct variable *out);
};

/* The functions below fail only if memory runs out; the caller frees the plan either way. */
int compile_fields(const struct scope *scope, const struct probe_spec *probe, struct plan *out,
		   struct error *err);

/* Plans one field for each argument, of which there are at most PLAN_MAX_FIELDS. */
int compile_all_arguments(const struct scope *scope, const struct probe_spec *probe, size_t count,
			  struct plan *out, struct error *err);

/*
 * Plans one field for each variable, of which there are at most PLAN_MAX_FIELDS. One whose name is
 * missing or taken gets its position as part of the name.
 */
int compile_variables(const struct scope *scope, const struct probe_spec *probe,
		      const struct variable *variables, size_t count, struct plan *out,
		      struct error *err);
