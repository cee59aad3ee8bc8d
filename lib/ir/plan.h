/* A site's plan: its program, which many sites may share, and what it copies of the stack. */
#pragma once

#include "ir/site_program.h"

/* What a hit copies for unwinding. */
struct stack_plan {
	uint32_t size;		/* the most bytes of stack, a multiple of 8; 0 for no copy */
	uint8_t register_count; /* the registers are copied from DWARF's number 0 on */
	uint8_t stack_pointer;	/* its DWARF number */
};

/* All zeroes is an empty plan. */
struct plan {
	struct site_program *program; /* of which the plan is an owner; or NULL */
	struct stack_plan stack;
};

static inline const struct site_program *plan_program(const struct plan *plan)
{
	return plan->program ? plan->program : &empty_site_program;
}

/* The functions below return false if memory ran out, and then leave the plan as it was. */

/* Gives the plan the program that has been built, in place of its own. Frees the builder. */
MUST_CHECK bool plan_make(struct plan *plan, struct ir *ir);

/* Replaces some of the plan's values; see site_program_reopen(). */
MUST_CHECK bool plan_rewrite(struct plan *plan, ir_rewriter *rewrite, void *context);

/* Makes whatever the plan takes from registers and memory unavailable. */
MUST_CHECK bool plan_withhold(struct plan *plan, const char *reason);

/* Makes the plan for a call's entry capture what the plan for its return takes from there. */
MUST_CHECK bool plan_add_entry_values(struct plan *plan, const struct plan *at_return);

/* Appends a field that pairing needs. */
MUST_CHECK bool plan_add_own_field(struct plan *plan, const struct fetch *fetch);

/* The same for a value of any shape. `ir` is the plan's program, reopened, and is freed. */
MUST_CHECK bool plan_add_own_value(struct plan *plan, struct ir *ir, ir_ref value);

/* Returns a plan with the same program, and no stack. */
struct plan plan_copy(const struct plan *from);

bool plan_equal(const struct plan *a, const struct plan *b);
void plan_free(struct plan *plan);

/*
 * One copy of each program. A program is larger than all the rest of a site, and most of a file's
 * sites have one of a few. All zeroes is an empty set, and plans may outlive it.
 */
struct plan_set {
	struct map by_hash;
};

/* Gives the plan the set's copy of its program. */
MUST_CHECK bool plan_share(struct plan *plan, struct plan_set *set);

void plan_set_free(struct plan_set *set);
