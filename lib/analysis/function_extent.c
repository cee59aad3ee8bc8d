/*
 * Finding the end of a function that has neither a size nor an unwind entry, like the C library's
 * start-up code and much assembly. Data may follow such a function, so only the code that its
 * branches reach counts.
 */
#include "analysis/function_extent.h"

#include "analysis/binary_function.h"
#include "analysis/code_walk.h"
#include "base/ranges.h"
#include "elf/functions.h"

#define MOST_BYTES 65536

static int add_start(void *context, const struct function_symbol *function)
{
	struct binary_functions *functions = context;

	return vec_push(&functions->starts, function->symbol.link_address) ? 0 : -ENOMEM;
}

/* The next function's start, or 0 if none starts at this address. */
static uint64_t find_limit(struct binary_functions *functions, uint64_t start)
{
	if (!functions->starts.count) {
		if (object_each_function_place(functions->object, add_start, functions) < 0)
			functions->starts.count = 0;
		ranges_sort(&functions->starts);
	}

	const uint64_t *end = functions->starts.items + functions->starts.count;
	const uint64_t *at = functions->starts.count
				     ? bsearch(&start, functions->starts.items,
					       functions->starts.count, sizeof(start), compare_u64)
				     : NULL;

	if (!at)
		return 0;
	while (at < end && *at == start)
		at++;
	return at < end ? MIN(*at, start + MOST_BYTES) : start + MOST_BYTES;
}

bool functions_find_extent(struct binary_functions *functions, uint64_t start,
			   struct code_range *out)
{
	struct code_range within = {start, find_limit(functions, start)};
	AUTO_MAP struct map targets = {0};
	struct instruction instruction;
	uint64_t furthest = start;
	bool is_reached = true;

	for (uint64_t at = start;
	     at < within.end && functions_decode(functions, at, &instruction);) {
		enum instruction_kind kind = instruction.kind;

		is_reached |= map_get(&targets, at) != NULL;
		at += instruction.length;
		if (!is_reached && kind != INSTRUCTION_NOP && kind != INSTRUCTION_BREAKPOINT)
			return false;
		if ((kind == INSTRUCTION_JUMP || kind == INSTRUCTION_BRANCH) &&
		    code_range_has(&within, instruction.target)) {
			furthest = MAX(furthest, instruction.target);
			if (!map_put(&targets, instruction.target, functions))
				return false;
		}
		is_reached &= kind != INSTRUCTION_JUMP && kind != INSTRUCTION_JUMP_INDIRECT &&
			      kind != INSTRUCTION_RETURN && kind != INSTRUCTION_HALT;
		*out = (struct code_range){start, at};
		if ((!is_reached && at > furthest) || at == within.end)
			return true;
	}
	return false;
}
