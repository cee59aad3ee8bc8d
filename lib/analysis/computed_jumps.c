#include "analysis/computed_jumps.h"

#include "arch/conventions.h"
#include "dwarf/frame_address.h"
#include "elf/object.h"

#define MOST_AFTER_EPILOGUE 4 /* instructions between the end of a frame and its tail call */

struct frame_rule {
	uint16_t base;
	int64_t offset;
};

static bool rule_at(struct object *object, uint64_t link_address, struct frame_rule *out)
{
	return object_frame_address(object, link_address, &out->base, &out->offset);
}

static bool is_same(struct frame_rule a, struct frame_rule b)
{
	return a.base == b.base && a.offset == b.offset;
}

static bool is_frameless(const struct object *object, struct frame_rule rule)
{
	const struct convention *convention = convention_for(
		object_facts(object)->machine, object_facts(object)->is_64_bit, false);

	return convention && is_same(rule, (struct frame_rule){convention->stack_pointer,
							       convention->frame_offset});
}

/* A function that has no label to go to, and has just taken its frame down, is leaving. */
static bool is_tail_call(struct object *object, const struct decoded_function *function,
			 const struct step *jump, struct frame_rule rule)
{
	struct frame_rule before;

	if (function->takes_own_label || !is_frameless(object, rule))
		return false;
	for (const struct step *step = jump;
	     step > function->steps.items && jump - step < MOST_AFTER_EPILOGUE;) {
		if ((--step)->kind != INSTRUCTION_PLAIN ||
		    !rule_at(object, function->range.start + step->offset, &before))
			return false;
		if (!is_same(before, rule))
			return true;
	}
	return false;
}

static bool is_decoded_whole(const struct decoded_function *function)
{
	return decoded_step_at(function, function->range.end - 1) < function->steps.count;
}

bool computed_jumps_may_reach(struct object *object, const struct decoded_function *function,
			      uint64_t link_address)
{
	struct frame_rule here, there;
	bool has_jump = false;

	if (!is_decoded_whole(function) || !rule_at(object, link_address, &here))
		return true;
	vec_each(step, &function->steps) {
		if (step->kind != INSTRUCTION_JUMP_INDIRECT)
			continue;
		if (!rule_at(object, function->range.start + step->offset, &there) ||
		    (is_same(there, here) && !is_tail_call(object, function, step, there)))
			return true;
		has_jump = true;
	}
	return !has_jump; /* it jumps by way of a retpoline */
}
