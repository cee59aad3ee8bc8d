/* Writing A64 instructions. Registers are 64 bits wide unless a size is given. */
#pragma once

#include "arch/aarch64/opcodes.h"
#include "arch/emitter.h"

enum reg {
	X0,
	X1,
	X2,
	X3,
	X4,
	X5,
	X6,
	X7,
	X8,
	X9,
	X10,
	X11,
	X12,
	X13,
	X16 = 16,
	X17,
	X28 = 28,
	FP,
	LR,
	SP,	 /* as a base, or beside a constant */
	ZR = SP, /* elsewhere */
};

enum condition {
	IF_EQUAL,
	IF_NOT_EQUAL,
	IF_ABOVE_OR_EQUAL,
	IF_BELOW,
	IF_NEGATIVE,
	IF_ABOVE = 8,
	IF_BELOW_OR_EQUAL,
	IF_GREATER_OR_EQUAL,
	IF_LESS,
	IF_GREATER,
	IF_LESS_OR_EQUAL,
	ALWAYS,
};

enum alu {
	ALU_AND = 0x0a,
	ALU_OR = 0x2a,
	ALU_XOR = 0x4a,
	ALU_ADD = 0x0b,
	ALU_SUB = 0x4b,
	ALU_COMPARE = 0x6b, /* a subtraction that sets the flags */
};

enum binary {
	BINARY_DIVIDE = 2,
	BINARY_DIVIDE_SIGNED,
	BINARY_SHIFT_LEFT = 8,
	BINARY_SHIFT_RIGHT,
	BINARY_SHIFT_RIGHT_SIGNED,
};

enum system_register {
	SYSTEM_FLAGS = 0x5a10,
	SYSTEM_THREAD_POINTER = 0x5e82,
	SYSTEM_COUNTER = 0x5f02,
};

void emit_constant(struct emitter *e, enum reg to, uint64_t value);
void emit_move(struct emitter *e, enum reg to, enum reg from);
void emit_not(struct emitter *e, enum reg reg);

/* to = left OP (right << shift) */
void emit_alu(struct emitter *e, enum alu op, enum reg to, enum reg left, enum reg right,
	      unsigned int shift);
void emit_compare(struct emitter *e, enum reg left, enum reg right);

/* One instruction for an amount below 2^12, two below 2^24; beyond that it changes `scratch`. */
void emit_add_constant(struct emitter *e, enum reg to, enum reg from, int64_t amount,
		       enum reg scratch);

/* to = left * right + addend */
void emit_multiply(struct emitter *e, enum reg to, enum reg left, enum reg right, enum reg addend);
void emit_extract(struct emitter *e, enum reg to, enum reg from, unsigned int first,
		  unsigned int count, bool is_signed);
void emit_binary(struct emitter *e, enum binary op, enum reg to, enum reg from, enum reg by);
void emit_move_if(struct emitter *e, enum condition condition, enum reg to, enum reg from);
void emit_from_vector(struct emitter *e, enum reg to, unsigned int vector);
void emit_read_system(struct emitter *e, enum reg to, enum system_register from);
void emit_write_system(struct emitter *e, enum system_register to, enum reg from);

/* No later instruction begins until all earlier loads have their values. */
void emit_wait_for_loads(struct emitter *e);

/* ---- Memory: an offset is a multiple of the size ---- */

void emit_load_sized(struct emitter *e, enum reg to, enum reg base, size_t offset, size_t size,
		     bool is_signed);
void emit_store_sized(struct emitter *e, enum reg from, enum reg base, size_t offset, size_t size);
void emit_load(struct emitter *e, enum reg to, enum reg base, size_t offset);
void emit_store(struct emitter *e, enum reg from, enum reg base, size_t offset);
void emit_load_pair(struct emitter *e, enum reg first, enum reg second, enum reg base,
		    size_t offset);
void emit_store_pair(struct emitter *e, enum reg first, enum reg second, enum reg base,
		     size_t offset);
void emit_load_vector(struct emitter *e, unsigned int vector, enum reg base, size_t size);

/* A store and a pop advance the base by `step` after the access. A push lowers it before. */
void emit_store_and_step(struct emitter *e, enum reg from, enum reg base, size_t step);
void emit_pop(struct emitter *e, enum reg to, size_t step);
void emit_push(struct emitter *e, enum reg from, size_t step);

/* All earlier accesses are seen before these stores. `status` becomes 0 if the store is done. */
void emit_store_release(struct emitter *e, enum reg from, enum reg base);
void emit_load_exclusive(struct emitter *e, enum reg to, enum reg base);
void emit_store_exclusive(struct emitter *e, enum reg status, enum reg from, enum reg base);

/* ---- Relative to the pc ---- */

bool is_in_reach(uint32_t word, uint64_t from, uint64_t to);

/* A branch, an adr or a literal load, with its distance replaced. */
void emit_relative(struct emitter *e, uint32_t word, uint64_t target);

/*
 * Like emit_relative(), for a target that comes later. It returns what emit_land() takes, as do the
 * next three.
 */
size_t emit_ahead(struct emitter *e, uint32_t word);
size_t emit_jump_ahead_if(struct emitter *e, enum condition condition);
size_t emit_jump_ahead_if_zero(struct emitter *e, enum reg reg, bool is_zero);
size_t emit_jump_ahead_if_bit(struct emitter *e, enum reg reg, unsigned int bit);
