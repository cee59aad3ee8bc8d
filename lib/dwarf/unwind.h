/* One step from a frame to its caller's, over a copy of the stack. */
#pragma once

#include "elf/object.h"

#define UNWIND_MAX_REGISTERS 40

struct unwind_state {
	uint64_t registers[UNWIND_MAX_REGISTERS]; /* by DWARF number */
	uint64_t unknown;			  /* a bit for each register that is lost */

	const uint8_t *stack; /* the copy; what it holds is not trusted */
	uint64_t stack_start; /* its runtime address */
	size_t stack_size;
};

/* How to recover the caller's registers at one instruction. free() it before closing its object. */
struct unwind_rule;

/*
 * Makes the rule from the file's unwind tables, or else from its code. Where neither tells, or
 * `object` is NULL, it follows the frame pointer. A return address stands for the call before it.
 * NULL if memory ran out.
 */
struct unwind_rule *unwind_rule_new(struct object *object, uint64_t link_address, bool is_return);

/* Whether the frame is a signal's, so that its "caller" was interrupted and made no call. */
bool unwind_rule_is_signal(const struct unwind_rule *rule);

enum unwind_result {
	UNWIND_STEPPED,
	UNWIND_OUTERMOST,
	UNWIND_STUCK, /* the copy ends, or makes no sense; the state is as it was */
};

enum unwind_result unwind_step(const struct unwind_rule *rule, struct unwind_state *state);

/*
 * The same at a function's first instruction or at its return. It has no frame there, so its caller
 * is known even without an unwind table.
 */
enum unwind_result unwind_step_frameless(const struct unwind_rule *rule,
					 struct unwind_state *state);
