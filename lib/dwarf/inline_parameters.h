/*
 * The arguments of an inlined call. No calling convention applies, so only DWARF can tell. Each
 * `place` is one from inline_tree_place().
 */
#pragma once

#include "dwarf/variables.h"

/* Appends the parameters of the copy. Returns false if memory ran out. */
MUST_CHECK bool object_inlined_parameters(struct object *object, const struct code_place *place,
					  struct variables *out);

/* Finds the parameter that the out-of-line function would get as its argument at `index`. */
void object_inlined_argument(struct object *object, const struct code_place *place, size_t index,
			     struct variable *out);

/* Whether a parameter gets a newly computed value at that very address. */
bool object_inlined_parameter_changes(struct object *object, const struct code_place *place);
