/* From the registers and the copy of the stack in a record to the frames of its event. */
#pragma once

#include "consume/frames.h"
#include "ir/payload.h"

struct lent_event;

struct stack {
	struct stack_copy copy; /* in the ring, so only until that is read again */
	VEC(const struct stack_frame *) frames;
};

/* Gives the event the frames of the record that was decoded into it. A lack of memory cuts them
 * short. */
void stack_unwind(struct lent_event *event, struct frame_table *table,
		  struct mapping_history *mappings, uint64_t ticks);
