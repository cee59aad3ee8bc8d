/* Go's register-based calling convention, applied to the types in DWARF. */
#pragma once

#include "dwarf/subprogram.h"

/* How well the parameters that DWARF lists account for the size of the function's arguments. */
enum go_fit {
	GO_FIT_NONE,
	GO_FIT_PADDED, /* a small one that is not listed could hide in the padding */
	GO_FIT_EXACT,
};

struct go_call {
	struct parameters results;
	enum go_fit fit;
	size_t register_words; /* the integer registers that the arguments take */
	size_t word_count;     /* those, and the integers on the stack */
};

/* Places the parameters, and lists and places the results. False if memory ran out. */
bool go_call_place(struct object *object, struct subprogram *subprogram,
		   const struct convention *convention, struct parameters *parameters,
		   struct go_call *out);

/* Finds the integer or pointer of a parameter's type that is at `index`, counting only those. */
bool go_integer_in(Dwarf_Die *parameter, uint64_t index, uint64_t *offset, uint64_t *size);
