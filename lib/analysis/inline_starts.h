/* The starts of an inlined copy's calls, where the compiler has not marked them. */
#pragma once

#include "analysis/inline_state.h"

/* Fills in `starts`. Returns false if memory ran out. */
MUST_CHECK bool bounds_infer_starts(struct inline_bounds *bounds);
