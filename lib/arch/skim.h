/*
 * Most of a function's instructions matter to an analysis only for their lengths, and for where
 * they branch to inside it. Skimming gives that much, several times faster than decode().
 */
#pragma once

#include "arch/code.h"

struct skimmed {
	int32_t distance; /* of a branch, a jump or a call, from its own end; or 0 */
	uint8_t length;
	uint8_t kind; /* INSTRUCTION_PLAIN, _BRANCH, _JUMP or _CALL */
};

/*
 * Skims at most `most` instructions from the start of `code`, and returns how many. It may stop
 * anywhere. It surely stops before an instruction of another kind, one that jumps or branches to
 * outside `own`, and one that has a `reference` inside `own`. A thunk may begin at the last one
 * that is skimmed, but at no other.
 */
size_t code_skim(const uint8_t *code, size_t size, uint64_t address, struct code_range own,
		 struct skimmed *out, size_t most);
