/*
 * Finding where a call has really begun. The instructions before that may run twice for one call,
 * or must stay in place.
 */
#include "analysis/function_entry.h"

#include "analysis/code_walk.h"
#include "analysis/function_scan.h"
#include "elf/go.h"
#include "elf/instructions.h"
#include "elf/object.h"

#define CHECK_LENGTH 8	    /* instructions in a check for room on the stack, at most */
#define GO_GROWTH_LENGTH 96 /* instructions in Go's code that grows the stack, at most */

static bool starts_again(const struct function_scan *scan, uint64_t at)
{
	struct instruction instruction;

	for (size_t i = 0;
	     i < GO_GROWTH_LENGTH && functions_decode(scan->functions, at, &instruction); i++) {
		if (instruction.kind == INSTRUCTION_JUMP)
			return instruction.target == scan->function->start;
		if (instruction.kind == INSTRUCTION_BRANCH ||
		    instruction.kind == INSTRUCTION_RETURN)
			break;
		at = after(&instruction);
	}
	return false;
}

/* Whether the code at `slow` asks for another segment of stack, and goes on at `fast` in it. */
static bool take_split_stack(struct function_scan *scan, uint64_t slow, uint64_t fast)
{
	size_t size;
	const uint8_t *code = object_bytes(scan->functions->object, slow, &size);
	size_t length = code ? thunk_for_more_stack(scan->functions->decoder, code, size) : 0;
	struct instruction next;

	if (!length)
		return false;
	scan->more_stack = (struct code_range){slow, slow + length};
	scan->function->entry = fast;
	/* A variadic function first notes where its arguments are, on either path. */
	for (size_t i = 0; scan->more_stack.end != fast && i < CHECK_LENGTH &&
			   functions_decode(scan->functions, scan->more_stack.end, &next);
	     i++) {
		scan->more_stack.end = after(&next);
		if (next.kind == INSTRUCTION_JUMP && function_has(scan->function, next.target)) {
			scan->function->entry = next.target;
			return true;
		}
		if (next.kind != INSTRUCTION_PLAIN && next.kind != INSTRUCTION_NOP)
			break;
	}
	if (scan->more_stack.end != fast) {
		scan->function->entry = scan->function->start;
		scan->function->problem = "its stack is split in a way that is not known";
	}
	return true;
}

void entry_find(struct function_scan *scan)
{
	struct binary_function *function = scan->function;
	bool is_go = object_is_go(scan->functions->object);
	struct instruction next;
	uint64_t at = object_after_header(scan->functions->object, function->start);

	if (function_has(function, at))
		function->entry = at;
	if (functions_decode(scan->functions, at, &next) && next.kind == INSTRUCTION_LANDING &&
	    function_has(function, after(&next)))
		at = function->entry = after(&next);
	for (size_t i = 0; i < CHECK_LENGTH && functions_decode(scan->functions, at, &next);
	     i++, at = after(&next)) {
		if (next.kind == INSTRUCTION_PLAIN || next.kind == INSTRUCTION_NOP)
			continue;
		if (next.kind != INSTRUCTION_BRANCH ||
		    take_split_stack(scan, next.target, after(&next)) ||
		    take_split_stack(scan, after(&next), next.target) || !is_go ||
		    !starts_again(scan, next.target))
			return;
		function->entry = after(&next);
	}
}
