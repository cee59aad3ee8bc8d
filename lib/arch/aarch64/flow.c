#include "arch/flow.h"

#include "arch/aarch64/machine.h"

#define GO_STACK_TOP 8 /* the offset of stack.hi in a goroutine */
#define GO_SCRATCH 27
#define STUB_LENGTH 6 /* bti, adrp, ldr, add, autia1716, br */

/*
 * A branch's test is either a condition on the flags, or these TEST_ bits and the number of a bit.
 */
#define TEST_BIT_MASK 0x3f
#define TEST_ONE_BIT 0x40
#define TEST_LOW_HALF 0x80
#define TEST_WHOLE 0x100
#define TEST_NOT_ZERO 0x200

static struct fetch of_reg_or_zero(unsigned int number)
{
	return fetch_register(number == ZR ? FETCH_NO_REGISTER : (uint16_t)number);
}

struct fetch flow_frame_at_entry(void)
{
	return fetch_register(DWARF_SP);
}

struct fetch flow_frame_from(uint16_t cfa_register, int64_t cfa_offset)
{
	struct fetch fetch = fetch_register(cfa_register);

	fetch.offset = cfa_offset;
	return fetch;
}

struct fetch flow_frame_in_caller(void)
{
	return flow_frame_at_entry();
}

struct fetch flow_return_address(void)
{
	return fetch_register(LR);
}

struct fetch flow_return_address_used(void)
{
	return flow_return_address();
}

struct fetch flow_goroutine(void)
{
	return fetch_register(X28);
}

struct fetch flow_goroutine_stack_top(void)
{
	struct fetch fetch = flow_goroutine();

	fetch.offset = GO_STACK_TOP;
	fetch.steps[fetch.step_count++] = (struct fetch_step){.op = FETCH_LOAD, .size = 8};
	return fetch;
}

struct fetch flow_pc(void)
{
	return fetch_register(DWARF_PC);
}

struct fetch flow_result(void)
{
	return fetch_register(X0);
}

bool flow_branch_test(const struct instruction *branch, struct fetch *value, uint32_t *test)
{
	uint32_t word = word_of(branch);

	if (is_b_if(word)) {
		*value = fetch_register(DWARF_FLAGS);
		*test = bits_of(word, 0, 4);
		return true;
	}
	*value = of_reg_or_zero(rt_of(word));
	*test = word & BIT_NOT_ZERO ? TEST_NOT_ZERO : 0;
	if (is_tbz_or_tbnz(word))
		*test |= TEST_ONE_BIT | tested_bit_of(word);
	else
		*test |= word >> 31 ? TEST_WHOLE : TEST_LOW_HALF;
	return true;
}

bool flow_is_taken(uint32_t test, uint64_t value)
{
	if (test < TEST_ONE_BIT)
		return condition_holds(test, value);
	if (test & TEST_ONE_BIT)
		value &= UINT64_C(1) << (test & TEST_BIT_MASK);
	else if (test & TEST_LOW_HALF)
		value &= UINT32_MAX;
	return (value != 0) == ((test & TEST_NOT_ZERO) != 0);
}

bool flow_jump_target(const struct instruction *jump, struct fetch *out)
{
	*out = of_reg_or_zero(rn_of(word_of(jump)));
	return is_unauthenticated(word_of(jump));
}

/*
 * A preemption loses the scratch register of Go's assembler, so Go restarts a sequence that fills
 * it.
 */
bool flow_is_repeated_by_go(const struct instruction *instruction)
{
	return instruction->kind == INSTRUCTION_PLAIN && rt_of(word_of(instruction)) == GO_SCRATCH;
}

/* A linker's stubs and veneers write no register but the two that are set aside for them. */
bool flow_is_stub(struct decoder *decoder, const uint8_t *code, size_t size)
{
	bool has_address = false;

	(void)decoder;
	for (size_t at = 0; at + WORD_SIZE <= MIN(size, (size_t)STUB_LENGTH * WORD_SIZE);
	     at += WORD_SIZE) {
		uint32_t word = read_word(code + at);
		bool is_relative = is_adr_or_adrp(word) || is_literal(word);

		if (is_to_register(word))
			return has_address && !bits_of(word, 21, 2) && (rn_of(word) | 1) == X17;
		if (!is_hint(word) && ((rt_of(word) | 1) != X17 || is_control_or_system(word) ||
				       !(has_address || is_relative)))
			return false;
		has_address |= is_relative;
	}
	return false;
}
