#include "analysis/computed_jumps.h"

#include "arch/conventions.h"
#include "dwarf/frame_address.h"
#include "elf/instructions.h"
#include "elf/object.h"

#define LONGEST_RUN 8	      /* of the instructions that work out where a jump goes */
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

static bool frames_rule_out(struct object *object, const struct decoded_function *function,
			    uint64_t link_address)
{
	struct frame_rule here, there;

	if (!rule_at(object, link_address, &here))
		return false;
	vec_each(step, &function->steps)
		if (step->kind == INSTRUCTION_JUMP_INDIRECT &&
		    (!rule_at(object, function->range.start + step->offset, &there) ||
		     (is_same(there, here) && !is_tail_call(object, function, step, there))))
			return false;
	return true;
}

static uint64_t lowest_target_of(const struct decoded_file *decoded,
				 const struct decoded_function *function, const struct step *jump)
{
	struct instruction run[LONGEST_RUN];
	const struct step *first = jump;
	size_t count = 0;

	while (first > function->steps.items && jump - first < LONGEST_RUN - 1 &&
	       first[-1].kind == INSTRUCTION_PLAIN && !first[-1].entered_inside &&
	       !branch_targets_have(&decoded->branch_targets,
				    function->range.start + first->offset))
		first--;
	for (; first <= jump; first++)
		if (!decode_in_file(decoded->decoder, decoded->object,
				    function->range.start + first->offset, &run[count++]))
			return 0;
	return code_lowest_jump_target(run, count);
}

/* The bounds only hold if no jump can lead into the arithmetic before one, so all lie below them.
 */
static bool labels_rule_out(const struct decoded_file *decoded,
			    const struct decoded_function *function, uint64_t link_address)
{
	uint64_t lowest = UINT64_MAX;

	vec_each(step, &function->steps) {
		if (step->kind != INSTRUCTION_JUMP_INDIRECT)
			continue;

		uint64_t own = lowest_target_of(decoded, function, step);

		lowest = MIN(lowest, own);
		if (lowest <= MAX(link_address, function->range.start + step->offset))
			return false;
	}
	return true;
}

/* If it has none, it jumps by way of a retpoline. */
static bool has_indirect_jump(const struct decoded_function *function)
{
	return decoded_function_has(function, INSTRUCTION_JUMP_INDIRECT);
}

bool computed_jumps_may_reach(struct decoded_file *decoded, const struct decoded_function *function,
			      uint64_t link_address)
{
	return !is_decoded_whole(function) || !has_indirect_jump(function) ||
	       !(frames_rule_out(decoded->object, function, link_address) ||
		 labels_rule_out(decoded, function, link_address));
}
