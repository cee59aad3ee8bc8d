/* The bounds of the functions that neither their symbols nor unwind entries give a size. */
#pragma once

#include "arch/code.h"
#include "elf/object.h"

/* A zeroed struct has none. */
struct unsized_functions {
	struct code_ranges ranges;
	bool searched;
};

/* Goes through all of the file's symbols, at the first call. One that fails is left out. */
void unsized_functions_find(struct unsized_functions *unsized, struct object *object,
			    struct decoder *decoder);
