/* Doing an instruction's work on a stopped thread's registers. */
#include "arch/aarch64/machine.h"
#include "arch/flow.h"

bool instruction_can_emulate(const struct instruction *instruction, bool shadow_stack)
{
	uint32_t word = word_of(instruction);

	switch (instruction->kind) {
	case INSTRUCTION_NOP:
	case INSTRUCTION_BRANCH:
	case INSTRUCTION_JUMP:
		return true;
	case INSTRUCTION_LANDING:
		return is_bti(word);
	case INSTRUCTION_JUMP_INDIRECT:
		return is_unauthenticated(word);
	case INSTRUCTION_CALL:
		return !shadow_stack;
	case INSTRUCTION_CALL_INDIRECT:
	case INSTRUCTION_RETURN:
		return !shadow_stack && is_unauthenticated(word);
	case INSTRUCTION_PLAIN:
		return is_adr_or_adrp(word) || is_prefetch_literal(word);
	default:
		return false;
	}
}

/* Conditions come in pairs, of which the odd one is the opposite. */
bool condition_holds(unsigned int condition, uint64_t flags)
{
	uint64_t nzcv = flags >> FLAGS_SHIFT;
	bool negative = nzcv & 8, zero = nzcv & 4, carry = nzcv & 2, overflow = nzcv & 1;
	const bool even[] = {
		zero,
		carry,
		negative,
		overflow,
		carry && !zero,
		negative == overflow,
		!zero && negative == overflow,
	};

	return condition >= ALWAYS || even[condition >> 1] != (condition & 1);
}

static bool branch_taken(const struct instruction *instruction, const struct registers *registers)
{
	struct fetch value;
	uint32_t test;

	return flow_branch_test(instruction, &value, &test) &&
	       flow_is_taken(test,
			     value.base == FETCH_NO_REGISTER ? 0 : registers->words[value.base]);
}

bool instruction_emulate(const struct instruction *instruction, struct registers *registers,
			 const struct memory *memory)
{
	uint32_t word = word_of(instruction);
	uint64_t after = instruction->address + WORD_SIZE, next = after;

	(void)memory;
	if (!instruction_can_emulate(instruction, false))
		return false;
	if (is_adr_or_adrp(word) && rt_of(word) != ZR)
		registers->words[rt_of(word)] = relative_address(word, instruction->address);
	else if (is_to_register(word))
		next = cpu_untagged(register_or_zero(registers, rn_of(word)));
	else if (is_b_or_bl(word) || (is_conditional(word) && branch_taken(instruction, registers)))
		next = instruction->target;
	if (instruction->kind == INSTRUCTION_CALL || instruction->kind == INSTRUCTION_CALL_INDIRECT)
		registers->words[LR] = after;
	registers_set_pc(registers, next);
	return true;
}
