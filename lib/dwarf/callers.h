/* A function's callers, as the code shows them, and whether they still get its result. */
#pragma once

#include "dwarf/internal.h"

/* Whether the function is seen to leave its result in the register with that DWARF number. */
bool result_is_delivered(struct object *object, struct subprogram *subprogram, uint16_t number);

/*
 * Visits the direct calls of a function until `visit` says no. Some may be repeats, or bytes that
 * only look like a call.
 */
void callers_each(struct object *object, uint64_t function,
		  bool (*visit)(void *context, uint64_t return_address), void *context);

void callers_free(struct callers *callers);
