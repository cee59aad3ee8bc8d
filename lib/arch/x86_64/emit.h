/* An assembler for the few instructions that generated code needs. */
#pragma once

#include "arch/emitter.h"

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

void emit_byte(struct emitter *e, unsigned int byte);

/* The 32-bit distance to `target` from the end of an instruction that has `trailing` more bytes. */
void emit_distance(struct emitter *e, uint64_t target, size_t trailing);

/* Operands are 64 bits wide unless a size is given. None of these moves touches the flags. */
void emit_load(struct emitter *e, enum reg to, struct operand_x86 from);
void emit_load_sized(struct emitter *e, enum reg to, struct operand_x86 from, size_t size,
		     bool is_signed);
void emit_store(struct emitter *e, struct operand_x86 to, enum reg from);
void emit_store_u32(struct emitter *e, struct operand_x86 to, enum reg from);
void emit_store_constant(struct emitter *e, struct operand_x86 to, int32_t value);
void emit_constant(struct emitter *e, enum reg to, uint64_t value);
void emit_lea(struct emitter *e, enum reg to, struct operand_x86 from);
void emit_lea_address(struct emitter *e, enum reg to, uint64_t address);
void emit_load_vector(struct emitter *e, enum reg to, unsigned int xmm);
void emit_load_if(struct emitter *e, enum condition condition, enum reg to, enum reg from);

void emit_alu(struct emitter *e, enum alu op, enum reg to, struct operand_x86 from);
void emit_alu_constant(struct emitter *e, enum alu op, struct operand_x86 to, int32_t value);
void emit_add_to_memory(struct emitter *e, struct operand_x86 to, enum reg from);
void emit_compare_u32(struct emitter *e, struct operand_x86 left, uint32_t right);
void emit_multiply(struct emitter *e, enum reg to, enum reg by);
void emit_not(struct emitter *e, enum reg reg);
void emit_shift(struct emitter *e, enum shift shift, enum reg reg, unsigned int count);
void emit_shift_by_cl(struct emitter *e, enum shift shift, enum reg reg);
void emit_set_bit(struct emitter *e, struct operand_x86 to, unsigned int bit);
void emit_test_bit(struct emitter *e, struct operand_x86 in, unsigned int bit); /* into the carry */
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
