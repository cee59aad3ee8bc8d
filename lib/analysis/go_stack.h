/* How much of a goroutine's stack is surely free at an instruction. */
#pragma once

#include "arch/code.h"
#include "elf/object.h"

struct go_stack_use {
	uint64_t start; /* the function's link address */
	uint32_t depth; /* how much of the reserve may be in use at its entry */
	bool checks;	/* its prologue checks for room, and grows the stack */
};

/* A zeroed struct is ready for use. The file is searched at the first question. */
struct go_stack {
	VEC(struct go_stack_use) functions; /* by address; empty if they are not known */
	uint32_t indirect_depth;	    /* the deepest call through a pointer */
	bool searched;
};

/* How many bytes below the stack pointer are free whenever that instruction is reached. */
size_t go_stack_room(struct go_stack *stack, struct object *object, struct decoder *decoder,
		     uint64_t link_address);

void go_stack_free(struct go_stack *stack);
