/* From the registers and the copy of the stack in a record to the frames of its event. */
#pragma once

#include "consume/frames.h"
#include "ir/payload.h"

struct stack {
	bool is_frameless;	/* the hit is at a function's first instruction, or at its return */
	struct stack_copy copy; /* in the ring, so only until that is read again */
	VEC(const struct stack_frame *) frames;
};

/*
 * Fills in the frames from the copy, which process `pid` made at `ticks`. Returns whether they
 * reach the outermost one. A lack of memory cuts them short.
 */
bool stack_unwind(struct stack *stack, struct frame_table *table, struct mapping_history *mappings,
		  pid_t pid, uint64_t ticks);

/*
 * Whether the target has left out the copy, since the hit ends a span that is not slow. The events'
 * times may say otherwise: a hit's is put off if its thread stood still before the commit.
 */
static inline bool stack_is_spared(const struct stack *stack)
{
	return !stack->copy.registers;
}
