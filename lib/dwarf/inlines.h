/* The functions that the compiler has inlined at an instruction. */
#pragma once

#include "dwarf/source.h"

/* Appends the inlined calls at an instruction, innermost first. False if memory ran out. */
MUST_CHECK bool object_inlined_calls(struct object *object, uint64_t link_address,
				     struct inlined_calls *out);
