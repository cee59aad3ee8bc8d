/* The inside of a decoder, for the files that ask capstone. */
#pragma once

#include <capstone/capstone.h>

#include "arch/code.h"

struct decoder {
	csh handle;
	cs_insn *scratch;
	bool without_forms; /* ask capstone about common instructions too, so that a test can
			       compare */
};

/* Leaves capstone's account of the instruction in `scratch`. */
bool decoder_look_closer(struct decoder *decoder, const struct instruction *instruction);
