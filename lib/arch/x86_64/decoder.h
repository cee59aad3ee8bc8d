/* The inside of a decoder, for the files that ask capstone. */
#pragma once

#include <capstone/capstone.h>

struct decoder {
	csh handle;
	cs_insn *scratch;
};
