#include "arch/errno_location.h"

#include "arch/aarch64/opcodes.h"

#define REGISTERS 32
#define FRAME_POINTER 29

/* What a register holds: a sum of these parts. */
struct sum {
	bool is_known;
	unsigned int thread_pointers;
	struct errno_location rest;
};

static struct sum add(struct sum a, struct sum b)
{
	return (struct sum){a.is_known && b.is_known && !(a.rest.slot && b.rest.slot),
			    a.thread_pointers + b.thread_pointers,
			    {a.rest.distance + b.rest.distance, a.rest.slot | b.rest.slot}};
}

static struct sum number(uint64_t value)
{
	return (struct sum){.is_known = true, .rest.distance = value};
}

static bool has_form(uint32_t word, uint32_t mask, uint32_t bits)
{
	return (word & mask) == bits;
}

/* Gives what an instruction leaves in its first register. */
static struct sum result_of(uint32_t word, uint64_t address, const struct sum *registers)
{
	struct sum from = registers[rn_of(word)];
	uint64_t immediate = bits_of(word, 10, 12);
	unsigned int shift = 16 * bits_of(word, 21, 2);
	uint64_t half = (uint64_t)bits_of(word, 5, 16) << shift;

	if (is_adr_or_adrp(word))
		return number(relative_address(word, address));
	if (has_form(word, 0xffffffe0, 0xd53bd040)) /* mrs Xt, tpidr_el0 */
		return (struct sum){.is_known = true, .thread_pointers = 1};
	if (has_form(word, 0xffc00000, 0xf9400000)) /* ldr Xt, [Xn, #N] */
		return (struct sum){from.is_known && !from.thread_pointers && !from.rest.slot,
				    .rest.slot = from.rest.distance + 8 * immediate};
	if (has_form(word, 0xbf800000, 0x91000000)) { /* add or sub Xd, Xn, #N */
		immediate <<= 12 * bits_of(word, 22, 1);
		return add(from, number(bits_of(word, 30, 1) ? -immediate : immediate));
	}
	if (has_form(word, 0xffe0fc00, 0x8b000000)) /* add Xd, Xn, Xm */
		return add(from, registers[bits_of(word, 16, 5)]);
	if (has_form(word, 0xff800000, 0xd2800000)) /* movz */
		return number(half);
	from = registers[rt_of(word)];
	if (has_form(word, 0xff800000, 0xf2800000) && !(uint16_t)(from.rest.distance >> shift))
		return add(from, number(half)); /* movk */
	return (struct sum){0};
}

/* A frame and a hint change nothing that the result is made of. */
static bool is_scaffolding(uint32_t word)
{
	return has_form(word, 0xfffff01f, 0xd503201f) || rt_of(word) == FRAME_POINTER;
}

bool errno_location_decode(const uint8_t *code, size_t size, uint64_t link_address,
			   struct errno_location *out)
{
	const uint32_t ret = 0xd65f03c0;
	struct sum registers[REGISTERS] = {0};

	for (size_t at = 0; at + WORD_SIZE <= size; at += WORD_SIZE) {
		uint32_t word = read_word(code + at);

		*out = registers[0].rest;
		if (word == ret)
			return registers[0].is_known && registers[0].thread_pointers == 1 &&
			       !out->slot != !out->distance;
		if (is_scaffolding(word))
			continue;
		registers[rt_of(word)] = result_of(word, link_address + at, registers);
		if (!registers[rt_of(word)].is_known)
			break;
	}
	return false;
}
