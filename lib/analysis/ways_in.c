#include "analysis/ways_in.h"

#include "elf/instructions.h"

struct inquiry {
	struct decoded_file *decoded;
	uint64_t target;
	struct ways_in *ways;
	bool is_unknown;
};

static uint64_t start_of(const struct decoded_function *function, size_t index)
{
	return function->range.start + function->steps.items[index].offset;
}

/* Finds the step that holds an address. Returns its function, or NULL. */
static const struct decoded_function *step_around(struct decoded_file *decoded,
						  uint64_t link_address, size_t *index)
{
	const char *reason;
	const struct decoded_function *function =
		decoded_function_at(decoded, link_address, &reason);

	if (!function)
		return NULL;
	*index = decoded_step_at(function, link_address);
	return *index < function->steps.count ? function : NULL;
}

/* The bytes at `from` look like a branch to the target. Most that are none lie inside another. */
static void check_source(void *context, uint64_t from)
{
	struct inquiry *inquiry = context;
	struct decoded_file *decoded = inquiry->decoded;
	struct ways_in *ways = inquiry->ways;
	struct instruction source;
	size_t index;

	if (inquiry->is_unknown)
		return;

	const struct decoded_function *function = step_around(decoded, from, &index);

	if (!function || function->steps.items[index].entered_inside ||
	    !decode_in_file(decoded->decoder, decoded->object, start_of(function, index),
			    &source)) {
		inquiry->is_unknown = true;
		return;
	}
	for (size_t i = 0; i < ways->branch_count; i++)
		if (ways->branches[i] == source.address)
			return;
	if (source.target != inquiry->target)
		return;
	if ((source.kind != INSTRUCTION_BRANCH && source.kind != INSTRUCTION_JUMP) ||
	    ways->branch_count == MOST_BRANCHES_IN)
		inquiry->is_unknown = true;
	else
		ways->branches[ways->branch_count++] = source.address;
}

/* Finds what runs on into a step. Returns false if that is a call, the kernel or a handler. */
static bool find_before(const struct decoded_file *decoded, const struct decoded_function *function,
			size_t index, struct ways_in *ways)
{
	const struct step *steps = function->steps.items;
	size_t last = index - 1;

	while (last > 0 && steps[last].kind == INSTRUCTION_NOP &&
	       !branch_targets_have(&decoded->branch_targets, start_of(function, last)))
		last--;
	if (instruction_never_goes_on(steps[last].kind)) {
		/* A jump over no-ops to here is room that the program may patch, as XRay does. */
		for (size_t i = 0; last + 1 < index && i < ways->branch_count; i++)
			if (ways->branches[i] == start_of(function, last))
				return false;
		return true;
	}
	ways->before = start_of(function, index - 1);
	return steps[index - 1].kind == INSTRUCTION_PLAIN ||
	       steps[index - 1].kind == INSTRUCTION_NOP ||
	       steps[index - 1].kind == INSTRUCTION_BRANCH;
}

/* Whether it has only instructions that a compiler would write, and they are all that can run. */
static bool is_regular(const struct decoded_function *function)
{
	vec_each(step, &function->steps)
		if (step->kind == INSTRUCTION_FIXED || step->entered_inside)
			return false;
	return !function->unsure;
}

bool ways_in_find(struct decoded_file *decoded, uint64_t link_address, struct ways_in *out)
{
	struct inquiry inquiry = {decoded, link_address, out, false};
	size_t index;
	const struct decoded_function *function = step_around(decoded, link_address, &index);

	*out = (struct ways_in){0};
	return function && index > 0 && start_of(function, index) == link_address &&
	       !branch_targets_have_indirect(&decoded->branch_targets, link_address) &&
	       is_regular(function) &&
	       branch_targets_each_source(&decoded->branch_targets, decoded->object, link_address,
					  check_source, &inquiry) &&
	       !inquiry.is_unknown && find_before(decoded, function, index, out);
}

static bool ends_a_run(const struct step *step)
{
	return instruction_never_goes_on(step->kind) || step->kind == INSTRUCTION_HALT ||
	       step->kind == INSTRUCTION_BREAKPOINT || step->kind == INSTRUCTION_FIXED;
}

static bool has_call(const struct decoded_function *function)
{
	vec_each(step, &function->steps)
		if (instruction_is_call(step->kind))
			return true;
	return false;
}

bool ways_in_prove_code(struct decoded_file *decoded, uint64_t link_address, uint64_t site)
{
	const struct branch_targets *targets = &decoded->branch_targets;
	size_t index;
	const struct decoded_function *function = step_around(decoded, link_address, &index);
	bool is_branched_to = false, is_named = false;

	if (!function)
		return false;
	for (size_t at = index; at < function->steps.count; at++) {
		if (start_of(function, at) == site)
			return true;
		if (ends_a_run(&function->steps.items[at]))
			break;
	}
	for (;; index--) {
		uint64_t start = start_of(function, index);

		if (index == 0 || start == site)
			return true;
		if (branch_targets_have_indirect(targets, start))
			is_named = true;
		else
			is_branched_to |= branch_targets_have(targets, start);
		if (ends_a_run(&function->steps.items[index - 1]))
			break;
	}
	/*
	 * Data is read through its address, and hardly ever decodes as regular code. What only a
	 * table names is a case or a landing pad, unless it is the constants of a leaf function.
	 */
	return !function->takes_own_label && is_regular(function) &&
	       (is_branched_to || (is_named && has_call(function)));
}
