/* Building the control flow graph of a function from its instructions. */
#pragma once

#include "analysis/cfg.h"

/*
 * The graph's `tree` must be filled in, and the rest zeroes. Returns false if memory ran out. Free
 * the graph either way.
 */
MUST_CHECK bool cfg_build(struct cfg *graph, struct binary_functions *functions);
