/* Where parameters were passed, as the first instructions of a function show it. */
#pragma once

#include "dwarf/subprogram.h"

/*
 * Sets `observed` in each parameter for which it can be seen. The calling convention must have
 * placed them first.
 */
void parameters_observe(struct object *object, struct subprogram *subprogram,
			const struct convention *convention, struct parameters *parameters);
