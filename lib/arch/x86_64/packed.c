#include "arch/flow.h"
#include "arch/x86_64/machine.h"

/* Scalar code uses vector registers too: for moves, logic, and with a REP prefix for arithmetic. */
bool flow_is_packed(const struct instruction *instruction)
{
	const uint8_t *code = instruction->bytes + instruction->encoding[OPCODE_AT];
	bool is_scalar = instruction->encoding[PREFIXES] & PREFIX_REPEAT;
	unsigned int map = 1, opcode = code[1];

	if (code[0] == 0xc5) {
		is_scalar = code[1] & 2;
		opcode = code[2];
	} else if (code[0] == 0xc4 || code[0] == 0x62) {
		map = code[1] & 7;
		is_scalar = code[2] & 2;
		opcode = code[code[0] == 0x62 ? 4 : 3];
	} else if (code[0] != 0x0f) {
		return false;
	} else if (opcode == 0x38) {
		map = 2;
		opcode = code[2];
	}
	if (is_scalar || map > 2)
		return false;
	if (map == 2) /* integer operations, and the even opcodes of fused multiply-add */
		return opcode <= 0x47 || (opcode >= 0x96 && opcode <= 0xbf && !(opcode & 1));
	return opcode == 0x51 || (opcode >= 0x58 && opcode <= 0x5f) ||
	       (opcode >= 0x64 && opcode <= 0x66) || (opcode >= 0x71 && opcode <= 0x76) ||
	       (opcode >= 0xd1 && opcode != 0xd6 && opcode != 0xef);
}
