/* From a probe's fields and its filter to the program of one site. */
#pragma once

#include "ir/plan.h"
#include "lang/probe.h"
#include "lang/scope.h"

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
