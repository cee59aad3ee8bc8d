/* The layout of a frame that has no unwind table, from its function's code. */
#pragma once

#include "dwarf/unwind_layout.h"
#include "elf/object.h"

struct code_frames;

/*
 * Gives the layout before an instruction, or with `is_return` during the call that ends at that
 * address. False if no known start of a function leads there.
 */
bool code_frame_at(struct object *object, uint64_t link_address, bool is_return,
		   struct frame_layout *out);

void code_frames_free(struct code_frames *frames);
