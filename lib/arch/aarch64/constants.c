#include "arch/constants.h"

#include "arch/aarch64/machine.h"

#define MOVE_CONSTANT 0x52800000U
#define EITHER_WIDTH 0x80000000U
#define DESTINATION 0x1fU

const uint8_t *code_find_constant(const uint8_t *code, size_t size, uint16_t value)
{
	for (size_t at = 0; at + WORD_SIZE <= size; at += WORD_SIZE) {
		uint32_t word = read_word(code + at), reg = word & DESTINATION;

		if ((word & ~(EITHER_WIDTH | DESTINATION)) ==
			    (MOVE_CONSTANT | (uint32_t)value << 5) &&
		    (reg == X0 || reg == X1 || reg == X8))
			return code + at;
	}
	return NULL;
}
