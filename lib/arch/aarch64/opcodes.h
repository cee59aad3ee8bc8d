/* The classes of A64 instructions that matter here, and their fields. */
#pragma once

#include <string.h>

#include "base/util.h"

#define WORD_SIZE 4

#define OP_NOP 0xd503201fU
#define OP_BRK 0xd4200000U
#define OP_SVC 0xd4000001U
#define OP_B 0x14000000U
#define OP_B_IF 0x54000000U
#define OP_CBZ 0xb4000000U
#define OP_TBZ 0x36000000U
#define OP_BR 0xd61f0000U
#define OP_RET 0xd65f0000U
#define OP_ADR 0x10000000U
#define OP_LOAD_LITERAL 0x58000000U

#define BIT_LINKS (1U << 21)	/* makes a call of a branch to a register */
#define BIT_NOT_ZERO (1U << 24) /* in cbz and tbz */

enum hint {
	HINT_NOP = 0,
	HINT_XPACLRI = 7,
	HINT_PACIA1716 = 8,
	HINT_PACIB1716 = 10,
	HINT_PACIAZ = 24,
	HINT_PACIASP = 25,
	HINT_PACIBZ = 26,
	HINT_PACIBSP = 27,
	HINT_BTI = 32, /* and the next three even numbers */
};

static inline uint32_t read_word(const uint8_t *code)
{
	uint32_t word;

	memcpy(&word, code, sizeof(word));
	return word;
}

static inline uint32_t bits_of(uint32_t word, unsigned int first, unsigned int count)
{
	return word >> first & ((1U << count) - 1);
}

static inline int64_t signed_bits_of(uint32_t word, unsigned int first, unsigned int count)
{
	return (int32_t)(word << (32 - first - count)) >> (32 - count);
}

/*
 * Rt is the register that an instruction writes, stores or tests. Rn is its first source, base or
 * target.
 */
static inline unsigned int rt_of(uint32_t word)
{
	return bits_of(word, 0, 5);
}

static inline unsigned int rn_of(uint32_t word)
{
	return bits_of(word, 5, 5);
}

#define CLASS(name, mask, value)                    \
	static inline bool is_##name(uint32_t word) \
	{                                           \
		return (word & (mask)) == (value);  \
	}

CLASS(b_or_bl, 0x7c000000, OP_B)
CLASS(bl, 0xfc000000, 0x94000000)
CLASS(b_if, 0xff000000, OP_B_IF)
CLASS(cbz_or_cbnz, 0x7e000000, 0x34000000)
CLASS(tbz_or_tbnz, 0x7e000000, OP_TBZ)
CLASS(to_register, 0xfe9f0000, OP_BR) /* br, blr and ret, with or without authentication */
CLASS(unauthenticated, 0xff9ffc1f, OP_BR)
CLASS(control_or_system, 0x1c000000, 0x14000000)
CLASS(exception, 0xff000000, 0xd4000000)
CLASS(svc, 0xffe0001f, OP_SVC)
CLASS(system, 0xff000000, 0xd5000000)
CLASS(hint, 0xfffff01f, OP_NOP)
CLASS(bti, 0xffffff3f, OP_NOP | HINT_BTI << 5)
CLASS(clrex, 0xfffff0ff, 0xd503305f)
CLASS(udf, 0xffff0000, 0)
CLASS(adr_or_adrp, 0x1f000000, OP_ADR)
CLASS(adrp, 0x9f000000, 0x90000000)
CLASS(literal, 0x3b000000, 0x18000000)
CLASS(vector_literal, 0x3f000000, 0x1c000000)
CLASS(prefetch_literal, 0xff000000, 0xd8000000)
CLASS(add_constant, 0xffc00000, 0x91000000)  /* of whole registers, unshifted */
CLASS(load_word, 0xffc00000, 0xf9400000)     /* at an unsigned offset */
CLASS(data_constant, 0x1c000000, 0x10000000) /* all arithmetic with a constant */
CLASS(at_offset, 0x3b000000, 0x39000000)     /* a load or a store at an unsigned offset */
CLASS(load_or_store, 0x0a000000, 0x08000000)
CLASS(pair, 0x3a000000, 0x28000000)
CLASS(exclusive_or_casp, 0x3f800000, 0x08000000)
CLASS(casp, 0xbfa00000, 0x08200000)
CLASS(memory_operation, 0x3b200c00, 0x19000400) /* cpy and set, which come in threes */

#undef CLASS

static inline bool is_conditional(uint32_t word)
{
	return is_b_if(word) || is_cbz_or_cbnz(word) || is_tbz_or_tbnz(word);
}

static inline bool is_exclusive(uint32_t word)
{
	return is_exclusive_or_casp(word) && !is_casp(word);
}

/* Whether an exclusive, a pair, or an access at an offset is a load. */
static inline bool is_load(uint32_t word)
{
	return bits_of(word, 22, 1);
}

static inline unsigned int hint_of(uint32_t word)
{
	return bits_of(word, 5, 7);
}

static inline unsigned int tested_bit_of(uint32_t word)
{
	return bits_of(word, 31, 1) << 5 | bits_of(word, 19, 5);
}

/* How many bits a branch, an adr or a literal load has for its distance in words, and where. */
static inline unsigned int distance_bits(uint32_t word)
{
	return is_b_or_bl(word) ? 26 : is_tbz_or_tbnz(word) ? 14 : 19;
}

static inline unsigned int distance_shift(uint32_t word)
{
	return is_b_or_bl(word) ? 0 : 5;
}

/* The address that a branch, an adr, an adrp or a literal load refers to. */
static inline uint64_t relative_address(uint32_t word, uint64_t address)
{
	uint64_t distance =
		(uint64_t)signed_bits_of(word, distance_shift(word), distance_bits(word)) * 4;

	if (is_adr_or_adrp(word))
		distance += bits_of(word, 29, 2);
	return is_adrp(word) ? align_down(address, 4096) + distance * 4096 : address + distance;
}

/* Returns how many bytes a literal load reads, or 0 for a prefetch. */
static inline size_t literal_size(uint32_t word)
{
	static const uint8_t sizes[2][4] = {{4, 8, 4, 0}, {4, 8, 16, 0}};

	return sizes[is_vector_literal(word)][word >> 30];
}

static inline bool literal_is_signed(uint32_t word)
{
	return !is_vector_literal(word) && word >> 30 == 2;
}
