/* Where the calls of an inlined copy begin and end, in the control flow of its outer function. */
#pragma once

#include "analysis/inline_state.h"

/* Whether a copy's calls are worked out along with those of an earlier one. */
bool copy_is_grouped_with(const struct inlined_copy *copy, const struct inlined_copy *first);

/* Finds the starts of a copy's calls. Returns false if memory ran out. Free `flow` either way. */
MUST_CHECK bool bounds_begin(struct inline_bounds *bounds, const struct cfg *graph, uint32_t copy);
void bounds_free(struct inline_bounds *bounds);
