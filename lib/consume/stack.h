/* From the registers and the copy of the stack in a record to the frames of its event. */
#pragma once

#include "consume/frames.h"
#include "ir/payload.h"

struct stack {
	struct stack_copy copy; /* in the ring, so only until that is read again */
	VEC(const struct stack_frame *) frames;
};

/*
 * Fills in the frames from the copy, which process `pid` made at `ticks`. Returns whether they
 * reach the outermost one. A lack of memory cuts them short.
 */
bool stack_unwind(struct stack *stack, struct frame_table *table, struct mapping_history *mappings,
		  pid_t pid, uint64_t ticks);
