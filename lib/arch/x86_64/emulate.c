/* Doing an instruction's work on a stopped thread's registers. */
#include "arch/x86_64/machine.h"

bool instruction_can_emulate(const struct instruction *instruction, bool shadow_stack)
{
	enum instruction_kind kind = instruction->kind;

	return kind == INSTRUCTION_NOP || kind == INSTRUCTION_LANDING ||
	       kind == INSTRUCTION_BRANCH || kind == INSTRUCTION_JUMP ||
	       (kind == INSTRUCTION_RETURN && !shadow_stack);
}

/* Conditions come in pairs, of which the odd one is the opposite. */
bool condition_holds(unsigned int condition, uint64_t flags)
{
	bool carry = flags & FLAG_CARRY, zero = flags & FLAG_ZERO, sign = flags & FLAG_SIGN;
	bool overflow = flags & FLAG_OVERFLOW, parity = flags & FLAG_PARITY;
	const bool even[] = {
		overflow,
		carry,
		zero,
		carry || zero,
		sign,
		parity,
		sign != overflow,
		zero || sign != overflow,
	};

	return even[condition >> 1] != (condition & 1);
}

static bool branch_taken(const struct instruction *instruction, struct registers *registers)
{
	const uint8_t *opcode = instruction->bytes + instruction->encoding[OPCODE_AT];
	uint64_t flags = registers->words[WORD_OF(eflags)];
	uint64_t *count = &registers->words[WORD_OF(rcx)];
	uint64_t width =
		instruction->encoding[PREFIXES] & PREFIX_ADDRESS_SIZE ? UINT32_MAX : UINT64_MAX;

	if ((opcode[0] & 0xfc) != 0xe0)
		return condition_holds(opcode[opcode[0] == 0x0f] & 0x0f, flags);
	if (opcode[0] == 0xe3) /* jrcxz */
		return (*count & width) == 0;
	*count = (*count - 1) & width;
	/* loopne, loope, loop */
	return *count != 0 && (opcode[0] == 0xe2 || !!(flags & FLAG_ZERO) == (opcode[0] == 0xe1));
}

bool instruction_emulate(const struct instruction *instruction, struct registers *registers,
			 const struct memory *memory)
{
	const uint8_t *opcode = instruction->bytes + instruction->encoding[OPCODE_AT];
	uint64_t next = instruction->address + instruction->length;
	uint64_t sp = registers_sp(registers);

	if (!instruction_can_emulate(instruction, false))
		return false;
	if (instruction->kind == INSTRUCTION_RETURN) {
		if (!memory->read(memory->context, sp, &next, sizeof(next)))
			return false;
		if (opcode[0] == 0xc2)
			sp += (uint64_t)opcode[2] << 8 | opcode[1];
		registers_set_sp(registers, sp + sizeof(next));
	} else if (instruction->kind == INSTRUCTION_JUMP ||
		   (instruction->kind == INSTRUCTION_BRANCH &&
		    branch_taken(instruction, registers))) {
		next = instruction->target;
	}
	registers_set_pc(registers, next);
	return true;
}
