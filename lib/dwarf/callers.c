/*
 * A compiler drops the result of a private function that no caller uses, and leaves its DWARF as it
 * was. So the proof that a result is still there is a caller that reads it.
 */
#include "dwarf/callers.h"

#include "arch/code.h"
#include "base/ranges.h"
#include "dwarf/debug_info.h"
#include "dwarf/internal.h"
#include "dwarf/subprogram.h"
#include "dwarf/types.h"
#include "elf/function_convention.h"
#include "elf/instructions.h"
#include "elf/names.h"
#include "elf/object.h"
#include "elf/resident.h"
#include "elf/symbols.h"

#define CHUNK 32	 /* bytes of code that one reference stands for */
#define MOST_LEAD 4	 /* bytes of a branch before the one by which it is found */
#define MAX_STEPS 64	 /* instructions that are followed after one call */
#define MAX_EFFORT 20000 /* instructions that are decoded for one function */
#define MAX_TAIL_CALLS 4

struct reference {
	uint64_t target;
	uint64_t chunk;
};

struct callers {
	struct decoder *decoder;
	VEC(struct reference) references; /* by target */
	bool is_complete;

	/* What is being scanned while `references` is built. */
	const struct segment *segment;
	const struct debug_info *info;
};

struct inquiry {
	struct object *object;
	struct callers *callers;
	uint16_t number;
	size_t effort;
	size_t depth;
};

static bool is_delivered(struct inquiry *inquiry, struct subprogram *subprogram);

/* Only the references to such code are kept, since a large file may have DWARF for little of it. */
static bool is_in_unit(const struct debug_info *info, uint64_t link_address)
{
	size_t before = ranges_up_to(&info->ranges, link_address);

	return before > 0 && link_address < info->ranges.items[before - 1].range.end;
}

static void add_reference(struct callers *callers, uint64_t target, uint64_t chunk)
{
	if (!vec_push(&callers->references, (struct reference){target, chunk}))
		callers->is_complete = false;
}

/* `from` is inside the branch, which may start a few bytes earlier and so in the chunk before. */
static void add_branch(void *context, uint64_t from, uint64_t target)
{
	struct callers *callers = context;
	const struct segment *segment = callers->segment;
	uint64_t chunk = from - (from - segment->link_address) % CHUNK;

	if (target - segment->link_address >= segment->file_size ||
	    !is_in_unit(callers->info, target))
		return;
	if (from - chunk < MOST_LEAD && chunk != segment->link_address)
		add_reference(callers, target, chunk - CHUNK);
	add_reference(callers, target, chunk);
}

static void ignore_address(void *context, uint64_t address)
{
	(void)context;
	(void)address;
}

static struct callers *callers_of(struct object *object)
{
	struct callers *callers = object->debug_info->callers;

	if (callers || !(callers = object->debug_info->callers = calloc(1, sizeof(*callers))))
		return callers;

	const struct reference_visitor visitor = {add_branch, ignore_address, callers};

	callers->decoder = debug_decoder(object);
	callers->is_complete = callers->decoder;
	callers->info = object->debug_info;
	for (struct code_window window = {0}; object_next_window(object, &window);) {
		callers->segment = window.segment;
		code_scan_references(window.bytes, window.reach, window.link_address, &visitor);
	}
	ranges_sort(&callers->references);
	return callers;
}

static bool decode_at(struct inquiry *inquiry, uint64_t link_address, struct instruction *out)
{
	size_t size;
	const uint8_t *code = object_bytes(inquiry->object, link_address, &size);

	return code && ++inquiry->effort < MAX_EFFORT &&
	       decode(inquiry->callers->decoder, code, size, link_address, out);
}

/*
 * Whether the function at the address returns its result in the same register, and has not had that
 * result dropped.
 */
static bool hands_on(struct inquiry *inquiry, uint64_t link_address)
{
	struct subprogram *caller = subprogram_at(inquiry->object, link_address);
	struct variable result;

	if (!caller || inquiry->depth == MAX_TAIL_CALLS ||
	    !variable_declare_scalar(&caller->die, &result))
		return false;

	const struct convention *convention =
		object_convention(inquiry->object, caller->first.start);

	if (!convention || inquiry->number != (result.value.type == SDTRACE_TYPE_FLOAT
						       ? convention->float_results.numbers[0]
						       : convention->integer_results.numbers[0]))
		return false;
	if (!subprogram_may_be_changed(inquiry->object, caller))
		return true;
	inquiry->depth++;

	bool delivered = is_delivered(inquiry, caller);

	inquiry->depth--;
	return delivered;
}

static bool returns_from(struct inquiry *inquiry, const struct instruction *instruction)
{
	uint64_t at =
		instruction->kind == INSTRUCTION_JUMP ? instruction->target : instruction->address;

	return instruction->kind == INSTRUCTION_RETURN ||
	       object_thunk_called(inquiry->object, inquiry->callers->decoder, at).kind ==
		       THUNK_RETURN;
}

/*
 * An outliner moves runs of a function's instructions into helpers, so a call of such a helper is
 * still the caller's own code.
 */
static bool enters_outlined(struct inquiry *inquiry, const struct instruction *instruction)
{
	struct symbol callee;

	return instruction->target &&
	       object_function_at(inquiry->object, instruction->target, &callee) &&
	       starts_with(callee.name, OUTLINED_PREFIX);
}

static enum register_use use_in_outlined(struct inquiry *inquiry, uint64_t link_address)
{
	enum register_use use = REGISTER_UNTOUCHED;
	struct instruction next;
	bool writes;

	for (; use == REGISTER_UNTOUCHED; link_address += next.length) {
		if (!decode_at(inquiry, link_address, &next))
			return REGISTER_USE_UNKNOWN;
		if (next.kind != INSTRUCTION_PLAIN)
			return next.kind == INSTRUCTION_RETURN ? use : REGISTER_USE_UNKNOWN;
		use = decode_result_use(inquiry->callers->decoder, &next, inquiry->number, &writes);
	}
	return use;
}

static bool is_read_from(struct inquiry *inquiry, uint64_t link_address)
{
	uint64_t pending[MAX_STEPS + 2] = {link_address};
	size_t count = 1;

	for (size_t step = 0; count > 0 && step < MAX_STEPS; step++) {
		struct instruction next;
		bool writes;

		if (!decode_at(inquiry, pending[--count], &next))
			continue;

		enum register_use use = decode_result_use(inquiry->callers->decoder, &next,
							  inquiry->number, &writes);
		bool is_outlined = enters_outlined(inquiry, &next);

		if (is_outlined)
			use = use_in_outlined(inquiry, next.target);
		if (use == REGISTER_READ)
			return true;
		if (returns_from(inquiry, &next) ||
		    (is_outlined && use == REGISTER_UNTOUCHED && next.kind == INSTRUCTION_JUMP)) {
			if (hands_on(inquiry, next.address))
				return true;
			continue;
		}
		if (use != REGISTER_UNTOUCHED)
			continue;
		if (next.kind == INSTRUCTION_BRANCH || next.kind == INSTRUCTION_JUMP)
			pending[count++] = next.target;
		if (next.kind == INSTRUCTION_BRANCH || next.kind == INSTRUCTION_PLAIN ||
		    next.kind == INSTRUCTION_NOP || is_outlined)
			pending[count++] = next.address + next.length;
	}
	return false;
}

/* gcc lets a caller keep its own value in a register that the function is known to leave alone. */
static bool may_write(struct inquiry *inquiry, struct code_range code)
{
	struct instruction next;

	for (uint64_t at = code.start; at < code.end && decode_at(inquiry, at, &next);
	     at += next.length) {
		bool writes;

		decode_result_use(inquiry->callers->decoder, &next, inquiry->number, &writes);
		if (writes || next.kind == INSTRUCTION_CALL_INDIRECT ||
		    next.kind == INSTRUCTION_JUMP_INDIRECT ||
		    (next.target && (next.target < code.start || next.target >= code.end)))
			return true;
	}
	return false;
}

enum evidence {
	NOT_CALLED,
	CALLED,
	RESULT_USED,
};

static enum evidence examine(struct inquiry *inquiry, struct code_range code, uint64_t link_address)
{
	struct instruction call;

	if (!decode_at(inquiry, link_address, &call) || call.target != code.start)
		return NOT_CALLED;
	if (call.kind == INSTRUCTION_CALL)
		return is_read_from(inquiry, link_address + call.length) ? RESULT_USED : CALLED;
	if (link_address >= code.start && link_address < code.end)
		return NOT_CALLED;
	return hands_on(inquiry, link_address) ? RESULT_USED : CALLED;
}

static enum evidence examine_near(struct inquiry *inquiry, struct code_range code)
{
	uint64_t reach = patch_sizes()->hop_reach + PATCH_MAX;
	enum evidence best = NOT_CALLED;

	for (uint64_t at = code.start - MIN(code.start, reach);
	     best != RESULT_USED && at < code.start + reach; at++) {
		size_t size;
		uint64_t target;
		const uint8_t *bytes = object_bytes(inquiry->object, at, &size);

		if (bytes && code_short_branch(bytes, size, at, &target) && target == code.start) {
			enum evidence found = examine(inquiry, code, at);

			best = MAX(best, found);
		}
	}
	return best;
}

static bool is_delivered(struct inquiry *inquiry, struct subprogram *subprogram)
{
	const struct callers *callers = inquiry->callers;
	struct code_range code = subprogram->first;

	if (!is_in_unit(callers->info, code.start))
		return false;

	enum evidence best = examine_near(inquiry, code);

	for (size_t i = callers->references.items ? ranges_up_to(&callers->references, code.start)
						  : 0;
	     best != RESULT_USED && inquiry->effort < MAX_EFFORT && i-- > 0 &&
	     callers->references.items[i].target == code.start;)
		for (uint64_t at = 0; best != RESULT_USED && at < CHUNK; at++) {
			enum evidence found =
				examine(inquiry, code, callers->references.items[i].chunk + at);

			best = MAX(best, found);
		}
	/* A function that is only called through pointers has to keep to its type. */
	if (best == NOT_CALLED)
		return inquiry->effort < MAX_EFFORT;
	return best == RESULT_USED &&
	       (subprogram->unit->compiler != COMPILER_GCC || may_write(inquiry, code));
}

bool result_is_delivered(struct object *object, struct subprogram *subprogram, uint16_t number)
{
	struct inquiry inquiry = {
		.object = object, .callers = callers_of(object), .number = number};

	return inquiry.callers && inquiry.callers->is_complete &&
	       is_delivered(&inquiry, subprogram);
}

void callers_each(struct object *object, uint64_t function,
		  bool (*visit)(void *context, uint64_t return_address), void *context)
{
	const struct callers *callers = callers_of(object);
	AUTO_MAP struct map seen = {0};

	if (!callers || !callers->decoder || !callers->references.items)
		return;
	for (size_t i = ranges_up_to(&callers->references, function);
	     i-- > 0 && callers->references.items[i].target == function;) {
		uint64_t chunk = callers->references.items[i].chunk;
		size_t earlier;

		if (map_get_index(&seen, chunk, &earlier) || !map_put_index(&seen, chunk, i))
			continue;
		for (uint64_t at = chunk; at < chunk + CHUNK; at++) {
			struct instruction call;

			if (decode_in_file(callers->decoder, object, at, &call) &&
			    call.kind == INSTRUCTION_CALL && call.target == function &&
			    !visit(context, at + call.length))
				return;
		}
	}
}

void callers_free(struct callers *callers)
{
	if (!callers)
		return;
	vec_free(&callers->references);
	free(callers);
}
