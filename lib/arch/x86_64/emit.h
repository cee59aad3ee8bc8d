/* An assembler for the few instructions that generated code needs. */
#pragma once

#include "arch/emitter.h"

#define TWO_BYTE 0x0f00
#define LONGEST_OP 9 /* REX, two of opcode, ModRM, SIB and a displacement */

/* In encoding order. */
enum reg {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
	NO_REG,
};

enum condition {
	IF_BELOW = 2,
	IF_ABOVE_OR_EQUAL = 3,
	IF_EQUAL = 4,
	IF_NOT_EQUAL = 5,
	IF_BELOW_OR_EQUAL = 6,
	IF_ABOVE = 7,
	IF_NEGATIVE = 8,
	IF_LESS = 12,
	IF_GREATER_OR_EQUAL = 13,
	IF_LESS_OR_EQUAL = 14,
	IF_GREATER = 15,
};

enum alu {
	ALU_ADD = 0,
	ALU_OR = 1,
	ALU_AND = 4,
	ALU_SUB = 5,
	ALU_XOR = 6,
	ALU_CMP = 7,
};

enum shift {
	SHIFT_LEFT = 4,
	SHIFT_RIGHT = 5,
	SHIFT_RIGHT_SIGNED = 7,
};

/* A register, or memory at base + (index << scale_log2) + displacement. */
struct operand_x86 {
	enum reg base;
	enum reg index;
	uint8_t scale_log2;
	bool is_memory;
	int32_t displacement;
};

static inline struct operand_x86 in_reg(enum reg reg)
{
	return (struct operand_x86){reg, NO_REG, 0, false, 0};
}

static inline struct operand_x86 at(enum reg base, int32_t displacement)
{
	return (struct operand_x86){base, NO_REG, 0, true, displacement};
}

static inline struct operand_x86 at_index(enum reg base, enum reg index, uint8_t scale_log2,
					  int32_t displacement)
{
	return (struct operand_x86){base, index, scale_log2, true, displacement};
}

static inline bool fits_32(int64_t value)
{
	return value == (int32_t)value;
}

static inline void emit_byte(struct emitter *e, unsigned int byte)
{
	emit_bytes(e, &(uint8_t){(uint8_t)byte}, 1);
}

/* Returns the end of what it has written. */
static ALWAYS_INLINE uint8_t *modrm_put(uint8_t *out, unsigned int reg, struct operand_x86 rm)
{
	unsigned int base = rm.base & 7, mod = 3;
	bool has_sib = rm.is_memory && (rm.index != NO_REG || base == RSP);

	if (rm.is_memory && rm.displacement == 0 && base != RBP)
		mod = 0;
	else if (rm.is_memory)
		mod = rm.displacement == (int8_t)rm.displacement ? 1 : 2;
	*out++ = (uint8_t)(mod << 6 | (reg & 7) << 3 | (has_sib ? RSP : base));
	if (has_sib)
		*out++ = (uint8_t)((unsigned int)rm.scale_log2 << 6 |
				   (rm.index == NO_REG ? RSP : rm.index & 7) << 3 | base);
	if (mod == 1)
		*out++ = (uint8_t)rm.displacement;
	return mod == 2 ? mempcpy(out, &rm.displacement, sizeof(rm.displacement)) : out;
}

/*
 * `reg` is a register or an extension of the opcode. A large plan has tens of millions of these,
 * most with constant operands, which inlining folds. Only the end of the buffer takes a copy.
 */
static ALWAYS_INLINE void emit_op(struct emitter *e, bool wide, unsigned int opcode,
				  unsigned int reg, struct operand_x86 rm)
{
	unsigned int rex =
		(wide ? 8U : 0U) | (reg & 8) >> 1 | (rm.index & 8) >> 2 | (rm.base & 8) >> 3;
	uint8_t spare[LONGEST_OP];
	bool has_room = e->capacity - e->size >= LONGEST_OP;
	uint8_t *start = has_room ? e->code + e->size : spare, *out = start;

	if (rex)
		*out++ = (uint8_t)(0x40 | rex);
	if (opcode & TWO_BYTE)
		*out++ = (uint8_t)(opcode >> 8);
	*out++ = (uint8_t)opcode;
	out = modrm_put(out, reg, rm);
	if (likely(has_room))
		e->size += (size_t)(out - start);
	else
		emit_bytes(e, spare, (size_t)(out - start));
}

/* The 32-bit distance to `target` from the end of an instruction that has `trailing` more bytes. */
void emit_distance(struct emitter *e, uint64_t target, size_t trailing);

/* Operands are 64 bits wide unless a size is given. None of these moves touches the flags. */
static ALWAYS_INLINE void emit_load(struct emitter *e, enum reg to, struct operand_x86 from)
{
	emit_op(e, true, 0x8b, to, from);
}

void emit_load_sized(struct emitter *e, enum reg to, struct operand_x86 from, size_t size,
		     bool is_signed);

static ALWAYS_INLINE void emit_store(struct emitter *e, struct operand_x86 to, enum reg from)
{
	emit_op(e, true, 0x89, from, to);
}

void emit_store_u32(struct emitter *e, struct operand_x86 to, enum reg from);
void emit_store_constant(struct emitter *e, struct operand_x86 to, int32_t value);
void emit_constant(struct emitter *e, enum reg to, uint64_t value);

static ALWAYS_INLINE void emit_lea(struct emitter *e, enum reg to, struct operand_x86 from)
{
	emit_op(e, true, 0x8d, to, from);
}

void emit_lea_address(struct emitter *e, enum reg to, uint64_t address);
void emit_load_vector(struct emitter *e, enum reg to, unsigned int xmm);
void emit_load_if(struct emitter *e, enum condition condition, enum reg to, enum reg from);

static ALWAYS_INLINE void emit_alu(struct emitter *e, enum alu op, enum reg to,
				   struct operand_x86 from)
{
	emit_op(e, true, op << 3 | 3, to, from);
}

static ALWAYS_INLINE void emit_alu_constant(struct emitter *e, enum alu op, struct operand_x86 to,
					    int32_t value)
{
	bool small = value == (int8_t)value;

	emit_op(e, true, small ? 0x83 : 0x81, op, to);
	if (small)
		emit_byte(e, (unsigned int)value);
	else
		emit_u32(e, (uint32_t)value);
}

void emit_add_to_memory(struct emitter *e, struct operand_x86 to, enum reg from);
void emit_compare_u32(struct emitter *e, struct operand_x86 left, uint32_t right);
void emit_multiply(struct emitter *e, enum reg to, enum reg by);
void emit_multiply_u32(struct emitter *e, enum reg to, enum reg from, int8_t by);

/* Divides %rax, and leaves the remainder in %rdx. */
void emit_divide(struct emitter *e, enum reg by, bool is_signed);
void emit_not(struct emitter *e, enum reg reg);
void emit_shift(struct emitter *e, enum shift shift, enum reg reg, unsigned int count);
void emit_shift_u32(struct emitter *e, enum shift shift, enum reg reg, unsigned int count);
void emit_shift_by_cl(struct emitter *e, enum shift shift, enum reg reg);
void emit_set_bit(struct emitter *e, struct operand_x86 to, unsigned int bit);
void emit_test_bit(struct emitter *e, struct operand_x86 in, unsigned int bit); /* into the carry */
void emit_test_bit_of_16(struct emitter *e, enum reg in, enum reg bit); /* `bit` modulo 16 */
void emit_test_al(struct emitter *e, uint8_t mask);
void emit_lock(struct emitter *e);

void emit_read_fs_base(struct emitter *e, enum reg to);
void emit_lfence(struct emitter *e);
void emit_rdtsc(struct emitter *e);
void emit_syscall(struct emitter *e);

/*
 * The arithmetic flags go to and from AX; pushf and popf would take longer than the rest of a hit.
 */
void emit_flags_to_ax(struct emitter *e);
void emit_flags_from_ax(struct emitter *e);

void emit_jump_if(struct emitter *e, enum condition condition, uint64_t target);
void emit_jump_via(struct emitter *e, uint64_t pointer_address);
void emit_push_from(struct emitter *e, uint64_t address);
size_t emit_jump_ahead_if(struct emitter *e, enum condition condition);
