#include "arch/uprobe.h"

#include "arch/aarch64/machine.h"

/* perf numbers the registers as DWARF does. */
#define X(number)                                  \
	{                                          \
		"x" #number, number, number, false \
	}
#define TEN(tens)                                                                           \
	X(tens##0), X(tens##1), X(tens##2), X(tens##3), X(tens##4), X(tens##5), X(tens##6), \
		X(tens##7), X(tens##8), X(tens##9)

static const struct uprobe_register registers[] = {
	TEN(),
	TEN(1),
	TEN(2),
	X(30),
	{"sp", DWARF_SP, DWARF_SP, false},
	{"pc", DWARF_PC, DWARF_PC, false},
	{"pstate", DWARF_FLAGS, DWARF_FLAGS, true},
};

const struct uprobe_register *uprobe_register(uint16_t dwarf_number)
{
	return dwarf_number < ARRAY_SIZE(registers) ? &registers[dwarf_number] : NULL;
}

const struct uprobe_register *uprobe_pc(void)
{
	return &registers[DWARF_PC];
}

const struct uprobe_register *uprobe_sp(void)
{
	return &registers[DWARF_SP];
}

int64_t uprobe_red_zone(void)
{
	return 0;
}

bool uprobe_copies_part_of_word(void)
{
	return false;
}

const uint8_t *uprobe_trial_code(bool is_long, size_t *size)
{
	static const uint32_t nop = OP_NOP;

	(void)is_long;
	*size = sizeof(nop);
	return (const uint8_t *)&nop;
}

static bool is_steppable_hint(uint32_t word)
{
	static const uint8_t hints[] = {HINT_NOP,    HINT_XPACLRI, HINT_PACIA1716, HINT_PACIB1716,
					HINT_PACIAZ, HINT_PACIASP, HINT_PACIBZ,	   HINT_PACIBSP};

	return is_bti(word) || memchr(hints, (int)hint_of(word), sizeof(hints));
}

static bool touches_system_state(uint32_t word)
{
	bool writes_field = (word & 0xfff8f01f) == 0xd500401f;
	bool writes_register = (word & 0xfff00000) == 0xd5100000;
	bool reads_interrupt_masks = (word & 0xffffffe0) == 0xd53b4220;

	return writes_field || writes_register || reads_interrupt_masks;
}

static const char *branch_refusal(uint32_t word)
{
	if (is_to_register(word) && !is_unauthenticated(word))
		return "the kernel does not probe a branch with authentication";
	if ((is_to_register(word) && word & BIT_LINKS && rn_of(word) == LR) ||
	    (is_b_if(word) && bits_of(word, 4, 1)))
		return "not every kernel emulates this branch rightly";
	return NULL;
}

const char *uprobe_refusal(const uint8_t *code, size_t size, uint64_t link_address,
			   const struct long_nop_test *test)
{
	struct instruction instruction;

	(void)test;
	if (!decode(NULL, code, size, link_address, &instruction))
		return "the instruction there cannot be decoded";

	uint32_t word = word_of(&instruction);

	if (is_exclusive_or_casp(word))
		return "the kernel does not probe an exclusive access";
	if (is_exception(word) || is_udf(word))
		return "the kernel does not probe system calls or traps";
	if (touches_system_state(word) || (is_hint(word) && !is_steppable_hint(word)))
		return "the kernel does not probe this hint or system instruction";
	/* The kernel refuses some literal loads, and reads others from the wrong address. */
	if (is_literal(word))
		return "the kernel cannot probe a load that is relative to the pc";
	if (instruction.kind == INSTRUCTION_FIXED && !is_to_register(word))
		return "the instruction there cannot run at another address";
	return branch_refusal(word);
}

uint8_t uprobe_shift(const uint8_t *code, size_t size, uint64_t link_address,
		     const struct long_nop_test *test)
{
	(void)code;
	(void)size;
	(void)link_address;
	(void)test;
	return 0;
}
