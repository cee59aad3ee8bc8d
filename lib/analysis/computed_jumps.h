/* Where the jumps of a function that computes their targets cannot lead. */
#pragma once

#include "analysis/decoded_function.h"

/*
 * Whether control may come to an instruction of an unsure function in a way that no branch target
 * shows. A jump leaves the stack frame as it is, so it cannot lead to an instruction for which the
 * unwind table gives another frame. That rules out much of the prologue and the epilogues. Nor
 * does a tail call lead into its own function, or a jump that adds to a label lead below it.
 */
bool computed_jumps_may_reach(struct decoded_file *decoded, const struct decoded_function *function,
			      uint64_t link_address);
