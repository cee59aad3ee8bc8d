/* The inside of a decoder, for the files that ask capstone. */
#pragma once

#include "arch/capstone.h"
#include "arch/code.h"

struct decoder {
	struct capstone cs;
	csh handle;
	cs_insn *scratch;
};

/* Each architecture opens capstone in its own mode. */
cs_err decoder_open(struct decoder *decoder);

/* Leaves capstone's account of the instruction in `scratch`. */
bool decoder_look_closer(struct decoder *decoder, const struct instruction *instruction);
