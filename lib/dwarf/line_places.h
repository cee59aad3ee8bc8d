/* From a source line to the code that it became. */
#pragma once

#include "dwarf/source.h"

/*
 * Finds where execution enters the line, in each function and each inlined copy. The places are in
 * order of address.
 */
int object_line_places(struct object *object, const struct source_line *wanted,
		       struct line_places *out, struct error *err);
