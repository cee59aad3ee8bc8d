/*
 * A function as its machine code has it: where a call really begins, and every way out.
 * function_exits.h works that out.
 */
#pragma once

#include "arch/flow.h"
#include "arch/thunk.h"
#include "base/bump.h"
#include "base/map.h"
#include "elf/types.h"
#include "ir/call_role.h"

enum __attribute__((packed)) exit_kind {
	EXIT_RETURN,
	EXIT_LOOP,   /* back to the entry, which is no new call */
	EXIT_TAIL,   /* on to other code of the file */
	EXIT_BEYOND, /* on to code that is not known until it happens */
};

struct function_exit {
	uint64_t link_address;
	uint64_t target; /* TAIL: the start of that function */
	const struct fetch *frame;
	const struct fetch *guard_value; /* only with a guard */
	uint32_t test;
	enum exit_kind kind;
	enum flow_guard guard;
	bool skips_entry;
};

struct binary_function {
	uint64_t start;
	uint64_t entry; /* after a landing mark, and after a check for room on the stack */
	VEC(struct code_range) pieces; /* the piece that it starts with, and then the others */
	struct code_range parts[FLOW_MAX_PARTS]; /* as many pieces as fit, with neighbours joined */
	VEC(struct function_exit) exits;
	const char *problem; /* why the exits may not be all, or NULL */
	bool is_go;
	bool loops;
	const struct binary_function *next; /* the one that was analysed after it, or NULL */
};

/* The functions of one file, which are analysed on demand. Start with {.object = ...}. */
struct binary_functions {
	struct object *object;
	struct decoder *decoder;
	struct map all;		      /* by start */
	struct map fetches;	      /* one copy of each that an exit has, by hash */
	VEC(uint64_t) starts;	      /* of all functions, sorted; empty until that is needed */
	struct bump memory;	      /* of the functions, with their pieces and exits */
	struct binary_function draft; /* its lists are reused for each function */
	struct binary_function *newest;
	struct binary_functions
		*others; /* what another thread has analysed, or NULL; it owns them */
	const struct binary_function
		*last_asked; /* functions tend to be asked for again in order */
};

static inline bool function_has(const struct binary_function *function, uint64_t link_address)
{
	vec_each(piece, &function->pieces)
		if (code_range_has(piece, link_address))
			return true;
	return false;
}
