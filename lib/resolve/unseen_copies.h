/* Inlined calls in code without DWARF. */
#pragma once

#include "resolve/inlined.h"

/* Adds the sites of split-off parts, and notes on the sites which calls may not be seen. */
int resolve_unseen_copies(struct code_search *search, const struct inlined_matches *matches,
			  uint32_t *group);
