/* The functions that the compiler has inlined at an instruction. */
#pragma once

#include "base/vec.h"
#include "elf/object.h"

/* Its strings live as long as the object, and are NULL where DWARF does not tell. */
struct inlined_call {
	const char *name;   /* of the function that was called; mangled, if it has such a name */
	const char *source; /* of the call */
	uint32_t line;
};

struct inlined_calls {
	struct inlined_call *items;
	size_t count;
	size_t capacity;
};

/* Appends them, innermost first. False if memory ran out. */
MUST_CHECK bool object_inlined_calls(struct object *object, uint64_t link_address,
				     struct inlined_calls *out);
