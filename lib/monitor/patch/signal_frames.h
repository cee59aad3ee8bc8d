/* Finding the signal frames on the stacks of a stopped thread. */
#pragma once

#include "monitor/process/address_space.h"

/* The context that a signal has interrupted. */
struct found_frame {
	uint64_t pc;
	uint64_t sp;
	uint64_t pc_place; /* the runtime address at which the frame holds its pc */
};

/* `visit` must leave the monitor's scratch buffer alone. */
void signal_frames_each(struct thread *thread,
			void (*visit)(void *context, const struct found_frame *frame),
			void *context);
