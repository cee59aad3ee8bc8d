/* Where a call has really begun: what comes before may run twice for one call, or must stay. */
#include "analysis/reading.h"
#include "elf/flow.h"
#include "elf/thunks.h"

#define CHECK_LENGTH 8	    /* instructions in a check for room on the stack, at most */
#define GO_GROWTH_LENGTH 96 /* and in Go's code that grows it and starts the function again */

static bool starts_again(const struct reading *r, uint64_t at)
{
	struct instruction instruction;

	for (size_t i = 0; i < GO_GROWTH_LENGTH && routines_decode(r->routines, at, &instruction);
	     i++) {
		if (instruction.kind == INSTRUCTION_JUMP)
			return instruction.target == r->routine->start;
		if (instruction.kind == INSTRUCTION_BRANCH ||
		    instruction.kind == INSTRUCTION_RETURN)
			break;
		at = after(&instruction);
	}
	return false;
}

/* Whether the code at `slow` asks for another segment of stack, and goes on at `fast` in it. */
static bool take_split_stack(struct reading *r, uint64_t slow, uint64_t fast)
{
	size_t size;
	const uint8_t *code = object_bytes(r->routines->object, slow, &size);
	size_t length = code ? thunk_for_more_stack(r->routines->decoder, code, size) : 0;
	struct instruction next;

	if (!length)
		return false;
	r->more_stack = (struct code_range){slow, slow + length};
	r->routine->entry = fast;
	/* A function with variable arguments first notes where they are, on either path. */
	for (size_t i = 0; r->more_stack.end != fast && i < CHECK_LENGTH &&
			   routines_decode(r->routines, r->more_stack.end, &next);
	     i++) {
		r->more_stack.end = after(&next);
		if (next.kind == INSTRUCTION_JUMP && routine_has(r->routine, next.target)) {
			r->routine->entry = next.target;
			return true;
		}
		if (next.kind != INSTRUCTION_PLAIN && next.kind != INSTRUCTION_NOP)
			break;
	}
	if (r->more_stack.end != fast) {
		r->routine->entry = r->routine->start;
		r->routine->problem = "its stack is split in a way that is not known";
	}
	return true;
}

void entry_find(struct reading *r)
{
	struct routine *routine = r->routine;
	bool is_go = object_is_go(r->routines->object);
	struct instruction next;
	uint64_t at = object_after_header(r->routines->object, routine->start);

	if (routine_has(routine, at))
		routine->entry = at;
	if (routines_decode(r->routines, at, &next) && next.kind == INSTRUCTION_LANDING &&
	    routine_has(routine, after(&next)))
		at = routine->entry = after(&next);
	for (size_t i = 0; i < CHECK_LENGTH && routines_decode(r->routines, at, &next);
	     i++, at = after(&next)) {
		if (next.kind == INSTRUCTION_PLAIN || next.kind == INSTRUCTION_NOP)
			continue;
		if (next.kind != INSTRUCTION_BRANCH ||
		    take_split_stack(r, next.target, after(&next)) ||
		    take_split_stack(r, after(&next), next.target) || !is_go ||
		    !starts_again(r, next.target))
			return;
		routine->entry = after(&next);
	}
}
