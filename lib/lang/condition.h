/* The filter that follows "if", and the fields that it needs at each site. */
#pragma once

#include "lang/parsed.h"

/* Parses from after the "if" to the end of the text. */
int condition_parse(struct scanner *scanner, struct probe_spec *probe);

/*
 * A copy of the probe whose field list is the filter's own operands, so that these are planned like
 * any fields. The copy owns nothing.
 */
struct probe_spec condition_as_probe(const struct probe_spec *probe);

/* Moves the plan of the filter's operands to the end of a site's plan. Frees `operands` always. */
int condition_append(const struct probe_spec *probe, struct plan *plan, struct plan *operands,
		     struct error *err);

typedef int plan_maker(const struct probe_spec *probe, struct object *object, uint64_t link_address,
		       struct plan *out, struct error *err);

/* Makes a plan with one of the functions of scopes.h, and appends what the filter needs. */
int plan_with_condition(plan_maker *make, const struct probe_spec *probe, struct object *object,
			uint64_t link_address, struct plan *out, struct error *err);
