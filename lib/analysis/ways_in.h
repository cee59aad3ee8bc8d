/* The instructions from which control can come to a given one. */
#pragma once

#include "analysis/decoded_function.h"

#define MOST_BRANCHES_IN 12

/* All members are link addresses. */
struct ways_in {
	uint64_t before; /* the instruction that runs on into it, or 0 */
	uint64_t branches[MOST_BRANCHES_IN];
	size_t branch_count;
};

/*
 * Returns false unless every way is known, and is a direct branch or the instruction before. So it
 * does for a function's entry, a case of a switch, a landing pad and a return address.
 */
bool ways_in_find(struct decoded_file *decoded, uint64_t link_address, struct ways_in *out);

/*
 * Whether what was decoded at an address is surely code, given that the instruction at `site` is.
 * Hand-written functions can have data among their instructions.
 */
bool ways_in_prove_code(struct decoded_file *decoded, uint64_t link_address, uint64_t site);
