/* The arguments and the result of a function, whose start is at the link address `function`. */
#pragma once

#include "dwarf/variables.h"

/* Appends the function's parameters, as of its start. Returns false if memory ran out. */
MUST_CHECK bool object_parameters(struct object *object, uint64_t function, struct variables *out);

/* Finds the integer-class argument at `index`, with or without DWARF. */
void object_argument(struct object *object, uint64_t function, size_t index, struct variable *out);

/*
 * Finds a result as of a return, with or without DWARF. Only Go has more than one. If the function
 * has no result at `index`, this returns false, and `out` has that as its reason.
 */
bool object_result(struct object *object, uint64_t function, size_t index, struct variable *out);

/* These two go by the calling convention alone, as if the file had no DWARF. */
void object_plain_argument(struct object *object, uint64_t function, size_t index,
			   struct variable *out);
bool object_plain_result(struct object *object, uint64_t function, size_t index,
			 struct variable *out);
