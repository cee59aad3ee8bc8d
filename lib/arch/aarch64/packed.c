#include "arch/flow.h"

/*
 * Packed instructions are SVE's, and those of Advanced SIMD except the logical ones, which also
 * serve as moves.
 */
bool flow_is_packed(const struct instruction *instruction)
{
	uint32_t word;

	memcpy(&word, instruction->bytes, sizeof(word));
	return ((word & 0x9f200000) == 0x0e200000 && (word & 0xfc00) != 0x1c00) ||
	       (word & 0x1e000000) == 0x04000000;
}
