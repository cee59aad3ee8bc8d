/* Reading a file's instructions in order, and stepping around the data that lies among them. */
#pragma once

#include "analysis/binary_function.h"

bool functions_decode(const struct binary_functions *functions, uint64_t link_address,
		      struct instruction *out);
struct thunk functions_thunk_at(const struct binary_functions *functions, uint64_t link_address);

/*
 * Returns the first instruction from an address on that a preempted goroutine does not run twice.
 */
uint64_t functions_past_go_repeats(const struct binary_functions *functions, uint64_t link_address);

/* Goes through the instructions of a range, and around its data. */
struct code_walk {
	const struct binary_functions *functions;
	struct code_range range;
	struct code_data data;
	size_t offset;	    /* of the next instruction */
	bool may_meet_data; /* the code so far need not run on */
	bool failed;	    /* it has stopped at bytes that cannot be decoded */
};

#define AUTO_WALK __attribute__((cleanup(code_walk_end)))

/* False if memory ran out. The walk is to be ended either way. */
MUST_CHECK bool code_walk_start(struct code_walk *walk, const struct binary_functions *functions,
				struct code_range range);
bool code_walk_next(struct code_walk *walk, struct instruction *out);

/*
 * Steps over instructions that only go on, call, or branch within `own`. It leaves the last of each
 * run of those to code_walk_next().
 */
void code_walk_skip(struct code_walk *walk, struct code_range own);

void code_walk_end(struct code_walk *walk);
