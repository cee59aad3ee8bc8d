/* Register 31 is the stack pointer as a base and in a few sums, and elsewhere it is zero. */
#include "arch/frame_effect.h"

#include "arch/aarch64/machine.h"

static void add_write(struct frame_effect *out, unsigned int reg, bool may_be_sp)
{
	if (reg != DWARF_SP || may_be_sp)
		frame_effect_add(out, FRAME_WRITE, reg, 0, 0);
}

struct access {
	unsigned int regs[2];
	size_t count; /* of general registers */
	bool loads;
	bool is_whole;
	int64_t offset;
	int64_t advance; /* of the base, afterwards */
};

static void add_access(struct frame_effect *out, unsigned int base, struct access access)
{
	bool loads_base = access.loads && access.count == 2 && access.regs[0] == base;

	for (size_t n = 0; n < access.count; n++) {
		size_t i = loads_base ? 1 - n : n;

		if (access.regs[i] != ZR && access.is_whole)
			frame_effect_add(out, access.loads ? FRAME_LOAD : FRAME_STORE,
					 access.regs[i], base, access.offset + 8 * (int64_t)i);
		else if (access.loads)
			add_write(out, access.regs[i], false);
	}
	if (access.advance)
		frame_effect_add(out, FRAME_SET, base, base, access.advance);
}

static void describe_pair(uint32_t word, struct frame_effect *out)
{
	bool is_vector = bits_of(word, 26, 1), is_tagged = word >> 30 == 1 && !is_load(word);
	unsigned int size = word >> 30, mode = bits_of(word, 23, 2);
	int64_t scale = is_vector ? 4 << size : is_tagged ? 16 : 4 << size / 2;
	int64_t distance = signed_bits_of(word, 15, 7) * scale;

	add_access(out, rn_of(word),
		   (struct access){.regs = {rt_of(word), bits_of(word, 10, 5)},
				   .count = is_vector ? 0 : 2,
				   .loads = is_load(word),
				   .is_whole = size == 2,
				   .offset = mode == 1 ? 0 : distance,
				   .advance = mode & 1 ? distance : 0});
}

static void describe_single(uint32_t word, struct frame_effect *out)
{
	unsigned int operation = bits_of(word, 22, 2), mode = bits_of(word, 10, 2);
	bool is_wide = word >> 30 == 3, is_prefetch = is_wide && operation == 2;
	struct access access = {.regs = {rt_of(word)},
				.count = !bits_of(word, 26, 1) && !is_prefetch,
				.loads = operation != 0,
				.is_whole = is_wide};

	if (is_at_offset(word)) {
		access.offset = 8 * (int64_t)bits_of(word, 10, 12);
	} else if (!bits_of(word, 21, 1)) {
		access.offset = mode == 1 ? 0 : signed_bits_of(word, 12, 9);
		access.advance = mode & 1 ? signed_bits_of(word, 12, 9) : 0;
	} else { /* with an index, atomic, or authenticated */
		access.is_whole = false;
		access.loads |= mode != 2;
		if (mode == 3)
			add_write(out, rn_of(word), true);
	}
	add_access(out, rn_of(word), access);
}

static void describe_memory(uint32_t word, struct frame_effect *out)
{
	bool advances_by_vectors = (word & 0xbe800000) == 0x0c800000;
	bool advances_by_tags = (word & 0xff200400) == 0xd9200400;

	if (is_pair(word))
		describe_pair(word, out);
	else if (bits_of(word, 28, 2) == 3)
		describe_single(word, out);
	else if (advances_by_vectors || advances_by_tags)
		add_write(out, rn_of(word), true);
	else if (is_literal(word) ? !is_vector_literal(word) && !is_prefetch_literal(word)
				  : is_exclusive(word) && is_load(word))
		add_write(out, rt_of(word), false);
}

static bool may_write_sp(uint32_t word)
{
	bool is_extended_sum = (word & 0x3f200000) == 0x0b200000;
	bool is_constant_sum = (word & 0x3f000000) == 0x11000000;
	bool is_mask = (word & 0x1f800000) == 0x12000000 && bits_of(word, 29, 2) != 3;
	bool is_random_tag = (word & 0xffe0fc00) == 0x9ac01000;

	return is_extended_sum || is_constant_sum || is_mask || is_random_tag;
}

void decode_frame_effect(struct decoder *decoder, const struct instruction *instruction,
			 struct frame_effect *out)
{
	uint32_t word = word_of(instruction);

	(void)decoder;
	out->count = 0;
	if (instruction_is_call(instruction->kind)) {
		add_write(out, LR, false);
	} else if ((word & 0xbf800000) == 0x91000000) { /* add or sub, of a constant */
		int64_t amount = (int64_t)bits_of(word, 10, 12) << 12 * bits_of(word, 22, 1);

		frame_effect_add(out, FRAME_SET, rt_of(word), rn_of(word),
				 bits_of(word, 30, 1) ? -amount : amount);
	} else if (is_load_or_store(word)) {
		describe_memory(word, out);
	} else if ((word & 0xffa0f000) == 0x04205000) { /* addvl and its kin */
		add_write(out, rt_of(word), true);
	} else if (is_data_constant(word) || bits_of(word, 25, 3) == 5) {
		bool only_compares = (word & 0x1fe00000) == 0x1a400000;

		if (!only_compares)
			add_write(out, rt_of(word), may_write_sp(word));
	}
}
