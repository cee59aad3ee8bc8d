/* The variables that are in scope at a point of a function. */
#pragma once

#include "dwarf/variables.h"

/* Appends the parameters and locals in scope. False if memory ran out. */
MUST_CHECK bool object_locals(struct object *object, const struct code_place *place,
			      struct variables *out);

/*
 * Looks a name up among the locals, then the globals, and then the locals of the functions that
 * this one is inlined into.
 */
void object_variable(struct object *object, const struct code_place *place, const char *name,
		     struct variable *out);
