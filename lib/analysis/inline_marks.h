/* The starts of an inlined copy's calls, where gcc has marked them. */
#pragma once

#include "analysis/inline_state.h"

/* Fills in `starts`. Returns false if memory ran out. */
MUST_CHECK bool bounds_take_marks(struct inline_bounds *bounds);
