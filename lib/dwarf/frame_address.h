/* Where the stack frame is at an instruction, from the unwind tables or from Go's own table. */
#pragma once

#include "elf/types.h"

/*
 * Gives the canonical frame address before an instruction, as a register plus an offset. Returns
 * false if no table covers the instruction, or its rule needs an expression.
 */
bool object_frame_address(struct object *object, uint64_t link_address, uint16_t *dwarf_register,
			  int64_t *offset);
