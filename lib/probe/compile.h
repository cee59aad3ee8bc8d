/* From field expressions to the fetch plan of one site. */
#pragma once

#include "object/object.h"
#include "probe/expression.h"

/* What argN and %REGISTER stand for at a site. Each kind of probe brings its own arguments. */
struct scope {
	const struct object_facts *facts;
	bool (*argument)(const struct scope *scope, size_t index, struct operand *out);
	size_t argument_count;
};

/* These fail only if memory runs out; the caller frees the plan either way. */
int compile_fields(const struct scope *scope, const struct field_requests *requests,
		   struct plan *out, struct error *err);

/* One field for each argument, of which there are at most PLAN_MAX_FIELDS. */
int compile_all_arguments(const struct scope *scope, struct plan *out, struct error *err);
