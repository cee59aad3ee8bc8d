/* The filter that follows "if", and the fields that it needs at each site. */
#pragma once

#include "lang/parsed.h"

/* From after the "if" to the end of the condition. */
int condition_parse(struct scanner *scanner, struct probe_spec *probe);

/* The probe as it would be with the filter's own operands as its field list. It owns nothing. */
struct probe_spec condition_as_probe(const struct probe_spec *probe);

/* Moves those fields, as a site has them, to the end of its plan. Frees `operands` in any case. */
int condition_append(const struct probe_spec *probe, struct plan *plan, struct plan *operands,
		     struct error *err);

typedef int plan_maker(const struct probe_spec *probe, struct object *object, uint64_t link_address,
		       struct plan *out, struct error *err);

/* Makes a plan with one of the functions of scopes.h, and appends what the filter needs. */
int plan_with_condition(plan_maker *make, const struct probe_spec *probe, struct object *object,
			uint64_t link_address, struct plan *out, struct error *err);
