/* Where parameters were passed, as the first instructions of a function show it. */
#pragma once

#include "dwarf/subprogram.h"

/*
 * Sets `observed` in each parameter whose arrival the code shows. The parameters must already have
 * been placed by the calling convention.
 */
void parameters_observe(struct object *object, struct subprogram *subprogram,
			const struct convention *convention, struct parameters *parameters);
