/* The ends of an inlined copy's calls. */
#pragma once

#include "analysis/inline_state.h"

/* Sets NODE_END where a call ends. The starts must have been found. */
void bounds_find_ends(struct inline_bounds *bounds);
