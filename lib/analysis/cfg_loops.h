/* The loops of a control flow graph, from the back edges of a depth-first search. */
#pragma once

#include "analysis/cfg.h"

/* Fills in `loops`, and marks the nodes that are reachable. Returns false if memory ran out. */
MUST_CHECK bool cfg_find_loops(struct cfg *graph);
