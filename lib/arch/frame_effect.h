/* What an instruction does to its function's frame, for unwinding code that has no table. */
#pragma once

#include "arch/code.h"

enum frame_op_kind {
	FRAME_SET,   /* reg = base + offset */
	FRAME_STORE, /* the word at base + offset = reg */
	FRAME_LOAD,  /* reg = the word at base + offset */
	FRAME_WRITE, /* reg gets some other value */
};

/* Registers go by their DWARF numbers. */
struct frame_op {
	enum frame_op_kind kind;
	uint8_t reg;
	uint8_t base;
	int32_t offset;
};

/*
 * The operations happen in order, and a call counts as having returned. They have each change of
 * the stack pointer. They may miss a write to a register that the function must have saved before.
 */
struct frame_effect {
	struct frame_op ops[8];
	size_t count;
};

void decode_frame_effect(struct decoder *decoder, const struct instruction *instruction,
			 struct frame_effect *out);

static inline void frame_effect_add(struct frame_effect *effect, enum frame_op_kind kind,
				    unsigned int reg, unsigned int base, int64_t offset)
{
	if (effect->count < ARRAY_SIZE(effect->ops))
		effect->ops[effect->count++] =
			(struct frame_op){kind, (uint8_t)reg, (uint8_t)base, (int32_t)offset};
}
