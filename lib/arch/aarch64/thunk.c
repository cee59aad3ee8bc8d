#include "arch/thunk.h"

#include "arch/aarch64/machine.h"
#include "base/cursor.h"

#define MOST_VENEER_LENGTH 6
#define XRAY_SLED_LENGTH 8

static bool is_move_wide(uint32_t word) /* movz and movk, of whole registers */
{
	return (word & 0xdf800000) == 0xd2800000;
}

static bool is_add_register(uint32_t word) /* of whole registers, unshifted */
{
	return (word & 0xffe0fc00) == 0x8b000000;
}

/* The values of x16 and x17, which are set aside for a linker's code. */
struct scratch {
	uint64_t values[2];
	bool known[2];
};

static bool scratch_read(const struct scratch *scratch, unsigned int reg, uint64_t *out)
{
	*out = scratch->values[reg & 1];
	return (reg | 1) == X17 && scratch->known[reg & 1];
}

/*
 * What the word at `at` leaves in its register. False if that takes more than the veneer's bytes.
 */
static bool evaluate(const struct scratch *scratch, struct cursor veneer, uint64_t address,
		     size_t at, uint64_t *out)
{
	uint32_t word = read_word(veneer.at + at);
	uint64_t other = 0;

	if (is_adr_or_adrp(word)) {
		*out = relative_address(word, address + at);
		return true;
	}
	if (is_literal(word)) {
		cursor_take(&veneer, relative_address(word, at));
		*out = cursor_unsigned(&veneer, sizeof(*out));
		return !veneer.failed && !is_vector_literal(word) &&
		       literal_size(word) == sizeof(*out);
	}
	if (is_move_wide(word)) {
		unsigned int shift = 16 * bits_of(word, 21, 2);
		bool keeps = bits_of(word, 29, 1);

		if (keeps && !scratch_read(scratch, rt_of(word), &other))
			return false;
		*out = (other & ~(UINT64_C(0xffff) << shift)) | (uint64_t)bits_of(word, 5, 16)
									<< shift;
		return true;
	}
	if (is_add_constant(word))
		other = bits_of(word, 10, 12);
	else if (!is_add_register(word) || !scratch_read(scratch, bits_of(word, 16, 5), &other))
		return false;
	if (!scratch_read(scratch, rn_of(word), out))
		return false;
	*out += other;
	return true;
}

/* Each linker has several forms of veneer, so the code is interpreted rather than matched. */
struct thunk thunk_at(struct decoder *decoder, const uint8_t *code, size_t size, uint64_t address)
{
	struct scratch scratch = {0};
	uint64_t value;

	(void)decoder;
	for (size_t at = 0; at + WORD_SIZE <= MIN(size, (size_t)MOST_VENEER_LENGTH * WORD_SIZE);
	     at += WORD_SIZE) {
		uint32_t word = read_word(code + at);

		if ((word & ~(31U << 5)) == OP_BR && scratch_read(&scratch, rn_of(word), &value))
			return (struct thunk){THUNK_VENEER, address + at + WORD_SIZE,
					      .target = value};
		if (word == OP_NOP)
			continue;
		if ((rt_of(word) | 1) != X17 ||
		    !evaluate(&scratch, cursor_over(code, size, false), address, at, &value))
			break;
		scratch.values[rt_of(word) & 1] = value;
		scratch.known[rt_of(word) & 1] = true;
	}
	return (struct thunk){0};
}

/* No compiler splits stacks on this architecture. */
size_t thunk_for_more_stack(struct decoder *decoder, const uint8_t *code, size_t size)
{
	(void)decoder;
	(void)code;
	(void)size;
	return 0;
}

size_t function_header_size(const uint8_t *code, size_t size)
{
	size_t header = (size_t)XRAY_SLED_LENGTH * WORD_SIZE;

	if (size <= header || read_word(code) != (OP_B | XRAY_SLED_LENGTH))
		return 0;
	for (size_t at = WORD_SIZE; at < header; at += WORD_SIZE)
		if (read_word(code + at) != OP_NOP)
			return 0;
	return header;
}

int64_t instruction_stack_change(const struct instruction *instruction)
{
	uint32_t word = word_of(instruction);

	if (rn_of(word) != DWARF_SP)
		return 0;
	if ((word & 0xbf800000) == 0x91000000 && rt_of(word) == DWARF_SP) { /* add or sub */
		int64_t amount = (int64_t)bits_of(word, 10, 12) << (12 * bits_of(word, 22, 1));

		return bits_of(word, 30, 1) ? -amount : amount;
	}
	if (is_pair(word) && bits_of(word, 23, 1)) { /* which writes its base back */
		unsigned int size_log2 = 2 + (bits_of(word, 26, 1) ? word >> 30 : word >> 31);

		return signed_bits_of(word, 15, 7) * (1 << size_log2);
	}
	/* A load or store of one register that writes its base back. */
	return (word & 0x3b200400) == 0x38000400 ? signed_bits_of(word, 12, 9) : 0;
}
