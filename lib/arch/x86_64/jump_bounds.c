/* Following the arithmetic before an indirect jump, far enough to bound where it goes. */
#include "arch/x86_64/machine.h"

#define REGISTERS 16
#define ADD_TO_OPERAND 0x01
#define ARITHMETIC_BY_BYTE 0x83
#define LOAD_ADDRESS 0x8d
#define SHIFT_BY_CONSTANT 0xc1
#define OPERATION_COMPARE 7

/* All that is known of a register. */
struct value {
	uint64_t label; /* it is this address, plus a little or nothing; or 0 */
	bool is_small;	/* it has only 32 bits */
};

/* Returns false if the instruction is not one of the few that are followed. */
static bool follow(struct value values[REGISTERS], const struct instruction *instruction)
{
	const uint8_t *opcode = instruction->bytes + instruction->encoding[OPCODE_AT];
	unsigned int prefixes = instruction->encoding[PREFIXES];

	if (prefixes & (PREFIX_OPERAND_SIZE | PREFIX_ADDRESS_SIZE) ||
	    instruction->length < instruction->encoding[OPCODE_AT] + 2)
		return false;

	unsigned int middle = opcode[1] >> 3 & 7;
	struct value *named = &values[middle | (prefixes & REX_R) << 1];
	struct value *operand = &values[(opcode[1] & 7) | (prefixes & REX_B) << 3];
	struct value result = {.is_small = !(prefixes & REX_W)};

	if (*opcode == LOAD_ADDRESS) {
		result.label = result.is_small ? 0 : instruction->near;
		*named = result;
		return true;
	}
	if (opcode[1] >> 6 != 3)
		return false;
	if (*opcode == ADD_TO_OPERAND && !result.is_small)
		result.label = named->is_small	   ? operand->label
			       : operand->is_small ? named->label
						   : 0;
	else if (*opcode != SHIFT_BY_CONSTANT &&
		 (*opcode != ARITHMETIC_BY_BYTE || middle == OPERATION_COMPARE))
		return false;
	*operand = result;
	return true;
}

uint64_t code_lowest_jump_target(const struct instruction *run, size_t count)
{
	struct value values[REGISTERS] = {0};
	const struct instruction *jump = &run[count - 1];

	for (const struct instruction *instruction = run; instruction < jump; instruction++)
		if (!follow(values, instruction))
			memset(values, 0, sizeof(values));
	return jump->jumps_via >= 0 ? values[jump->jumps_via].label : 0;
}
