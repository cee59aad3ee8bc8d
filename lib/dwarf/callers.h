/* Whether a function still returns its result, as its callers' code shows. */
#pragma once

#include "dwarf/internal.h"

/* Whether the function is seen to leave its result in the register with that DWARF number. */
bool result_is_delivered(struct object *object, struct subprogram *subprogram, uint16_t number);

void callers_free(struct callers *callers);
