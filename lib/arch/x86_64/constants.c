#include "arch/constants.h"

#include "arch/x86_64/machine.h"

#define MOVE_CONSTANT 0xb8 /* plus the register */

const uint8_t *code_find_constant(const uint8_t *code, size_t size, uint16_t value)
{
	const uint8_t *end = code + size;
	uint32_t immediate = value;

	for (const uint8_t *at = code; end - at > (ptrdiff_t)sizeof(immediate);) {
		at = memmem(at + 1, (size_t)(end - at - 1), &immediate, sizeof(immediate));
		if (!at)
			break;

		int reg = at[-1] - MOVE_CONSTANT;

		/* Go passes its first two arguments in rax and rbx. */
		if (reg == RAX || reg == RDI || reg == RSI || reg == RBX)
			return at - 1;
	}
	return NULL;
}
