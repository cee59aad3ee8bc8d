/* The state of the analysis of one function, which its passes share. */
#pragma once

#include "analysis/binary_function.h"
#include "elf/names.h"

struct dispatch {
	uint64_t jump;
	uint64_t table; /* the address that was taken just before it, or 0 */
};

struct function_scan {
	struct binary_functions *functions;
	struct binary_function *function;
	struct code_range more_stack;  /* the code that extends a split stack */
	VEC(uint64_t) tables;	       /* addresses that the code takes, and so perhaps tables */
	VEC(struct dispatch) switches; /* its indirect jumps */
	/* what has been added to the stack pointer since the last branch or call */
	int64_t stack_change;
	uint64_t last_table; /* the last address that was taken since a jump or a call */
	/* Only an indirect jump needs those facts, so until one is met the walk skims. */
	bool is_thorough;
	bool has_indirect_jump;
	bool out_of_memory;
};

static inline uint64_t after(const struct instruction *instruction)
{
	return instruction->address + instruction->length;
}
