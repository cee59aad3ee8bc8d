/*
 * Only a few classes of instruction depend on the pc, and they are told apart here. Any other word
 * runs the same at every address, whether or not capstone knows it.
 */
#include "arch/aarch64/machine.h"

#define UPROBE_BREAKPOINT (OP_BRK | 5U << 5)

static void set_kind(struct instruction *out, enum instruction_kind kind, uint8_t steps)
{
	out->kind = kind;
	out->steps = steps;
}

static bool decode_to_register(uint32_t word, struct instruction *out)
{
	bool has_modifier = bits_of(word, 24, 1);

	if (!is_unauthenticated(word) && bits_of(word, 11, 5) != 1)
		return false;
	switch (bits_of(word, 21, 2)) {
	case 0:
		out->jumps_via = (int8_t)rn_of(word);
		set_kind(out, INSTRUCTION_JUMP_INDIRECT, 1);
		return true;
	case 1:
		/*
		 * A moved call sets the link register first, which breaks a call that reads it.
		 * With authentication, such a call cannot be emulated either.
		 */
		if (!is_unauthenticated(word) &&
		    (rn_of(word) == LR || (has_modifier && rt_of(word) == LR)))
			set_kind(out, INSTRUCTION_FIXED, 0);
		else
			set_kind(out, INSTRUCTION_CALL_INDIRECT, 2);
		return true;
	case 2:
		set_kind(out, INSTRUCTION_RETURN, 1);
		return !has_modifier;
	default:
		return false;
	}
}

static void decode_hint(uint32_t word, struct instruction *out)
{
	if (word == OP_NOP)
		out->kind = INSTRUCTION_NOP;
	else if (is_bti(word) || hint_of(word) == HINT_PACIASP || hint_of(word) == HINT_PACIBSP)
		out->kind = INSTRUCTION_LANDING;
}

static bool decode_control(uint32_t word, struct instruction *out)
{
	if (is_b_or_bl(word) || is_conditional(word)) {
		bool always = is_b_or_bl(word) || (is_b_if(word) && bits_of(word, 0, 4) >= ALWAYS);

		out->target = relative_address(word, out->address);
		if (is_bl(word))
			set_kind(out, INSTRUCTION_CALL, 2);
		else
			set_kind(out, always ? INSTRUCTION_JUMP : INSTRUCTION_BRANCH, 1);
	} else if (is_to_register(word)) {
		return decode_to_register(word, out);
	} else if (is_svc(word)) {
		set_kind(out, INSTRUCTION_SYSTEM_CALL, 0);
	} else if (word == OP_BRK || word == UPROBE_BREAKPOINT) {
		set_kind(out, INSTRUCTION_BREAKPOINT, 0);
	} else if (is_exception(word)) {
		set_kind(out, INSTRUCTION_HALT, 0);
	} else if (is_hint(word)) {
		decode_hint(word, out);
	} else {
		return is_system(word);
	}
	return true;
}

/* paciasppc and its kin sign with their own address, and autiasppc refers to that. */
static bool signs_with_pc(uint32_t word)
{
	return (word & 0xffffdbff) == 0xdac183fe || (word & 0xffc0001f) == 0xf380001f;
}

static bool decode_word(uint32_t word, struct instruction *out)
{
	unsigned int group = bits_of(word, 25, 4);

	if (is_control_or_system(word))
		return decode_control(word, out);
	if (is_udf(word)) {
		set_kind(out, INSTRUCTION_HALT, 0);
	} else if (is_memory_operation(word) || signs_with_pc(word)) {
		/* cpy and set come in threes, and the kernel may restart at the first one. */
		set_kind(out, INSTRUCTION_FIXED, 0);
	} else if (is_literal(word)) {
		out->near = relative_address(word, out->address);
		if (!literal_size(word) || (!is_vector_literal(word) && rt_of(word) == ZR))
			out->steps = 0;
		else
			out->steps = is_vector_literal(word) ? 4 : 2;
		return literal_size(word) || is_prefetch_literal(word);
	} else if (is_adr_or_adrp(word) && !is_adrp(word)) {
		out->near = out->reference = relative_address(word, out->address);
	} else if (group == 1 || group == 3 || (group == 0 && word >> 31 == 0)) {
		return false; /* unallocated */
	}
	return true;
}

bool decode(struct decoder *decoder, const uint8_t *code, size_t size, uint64_t address,
	    struct instruction *out)
{
	(void)decoder;
	*out = (struct instruction){
		.address = address, .length = WORD_SIZE, .steps = 1, .jumps_via = -1, .writes = -1};
	if (size < WORD_SIZE || address % WORD_SIZE)
		return false;
	memcpy(out->bytes, code, WORD_SIZE);
	return decode_word(read_word(code), out);
}

/*
 * Joins an adrp with the instructions that complete its address. A register keeps its page until
 * the next adrp, since several paths may use it.
 */
void decode_in_sequence(struct address_halves *halves, struct instruction *instruction)
{
	uint32_t word = word_of(instruction);
	uint64_t page = halves->high[rn_of(word)], low = bits_of(word, 10, 12);
	bool has_page = halves->known >> rn_of(word) & 1;

	if (is_adrp(word)) {
		halves->high[rt_of(word)] = relative_address(word, instruction->address);
		halves->known |= 1U << rt_of(word);
	} else if (has_page && is_add_constant(word)) {
		instruction->near = instruction->reference = page + low;
	} else if (has_page && is_load_word(word)) {
		instruction->near = page + 8 * low;
	}
}
