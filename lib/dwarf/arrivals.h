/* Where parameters arrive, as the first instructions of a function show it. */
#pragma once

#include "dwarf/debug_info.h"

/* Whether the function's DWARF names a calling convention other than the platform's. */
bool subprogram_has_own_convention(struct subprogram *subprogram);

/*
 * Whether a register that is a parameter's only location holds it from the first instruction on.
 * If not, it is a home that the code fills at some point.
 */
bool subprogram_tracks_variables(struct subprogram *subprogram);

/* Sets the arrival of each parameter for which it can be seen. They must have been placed. */
void arrivals_find(struct object *object, struct subprogram *subprogram,
		   const struct convention *convention, struct parameters *parameters);
