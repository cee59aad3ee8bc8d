/*
 * A return probe must not replace the return address, as a kernel uretprobe does: exceptions,
 * longjmp, Go's stack copying and shadow stacks all read it. So each instruction by which a
 * function can be left gets a site instead, and this file finds them.
 *
 * The function's pieces are decoded in turn, and a piece that it jumps to is added if no other
 * function has it (function_pieces.c). Each branch out of the pieces is an exit:
 *
 * - a return, or a thunk that stands for one;
 * - a jump back to the entry, which must not count as a new call;
 * - a tail call of other code in the file, which can be followed here;
 * - a jump whose target is not known until it happens, such as one through the PLT.
 *
 * An indirect jump with the frame still in place is a switch, and no exit. A conditional exit gets
 * a guard, which is tested at the hit. Where the exits may not be all, `problem` says why.
 */
#include "analysis/function_exits.h"

#include "analysis/code_walk.h"
#include "analysis/function_entry.h"
#include "analysis/function_extent.h"
#include "analysis/function_pieces.h"
#include "analysis/function_scan.h"
#include "elf/eh_frame.h"
#include "elf/go.h"
#include "elf/instructions.h"
#include "elf/object.h"
#include "elf/resident.h"

#define MOST_VENEERS 3
#define MOST_EPILOGUE_LENGTH 64

int functions_open(struct binary_functions *functions, struct error *err)
{
	const struct object_facts *facts = object_facts(functions->object);

	if (!cpu_runs(facts->machine, facts->is_64_bit))
		return fail(err, ENOTSUP, "%s is not for %s, so its functions cannot be probed",
			    object_path(functions->object), cpu_name());
	return decoder_new(&functions->decoder, err);
}

static bool is_stub(const struct function_scan *scan, uint64_t at)
{
	size_t size;
	const uint8_t *code = object_bytes(scan->functions->object, at, &size);

	return code && flow_is_stub(scan->functions->decoder, code, size);
}

/* To work around a processor's fault, a linker may move one instruction away and jump to it. */
static bool is_detour(const struct function_scan *scan, const struct instruction *jump)
{
	struct instruction moved, back;

	return jump->kind == INSTRUCTION_JUMP &&
	       functions_decode(scan->functions, jump->target, &moved) &&
	       moved.kind == INSTRUCTION_PLAIN &&
	       functions_decode(scan->functions, after(&moved), &back) &&
	       back.kind == INSTRUCTION_JUMP && back.target == after(jump) &&
	       function_has(scan->function, back.target);
}

/* Exits are many, and their fetches are large and few. NULL if memory ran out. */
static const struct fetch *keep_fetch(struct function_scan *scan, const struct fetch *fetch)
{
	struct map *fetches = &scan->functions->fetches;
	uint64_t key = fetch_hash(fetch);
	struct fetch *kept;

	while ((kept = map_get(fetches, key)) && !fetch_equal(kept, fetch))
		key++;
	if (!kept && (kept = map_obtain(fetches, key, sizeof(*kept))))
		*kept = *fetch;
	scan->out_of_memory |= !kept;
	return kept;
}

/*
 * An exit with no `frame` has the stack as the call found it, as at any return or tail call. The
 * unwind tables are not asked, since not all of them cover epilogues.
 */
static void add_exit(struct function_scan *scan, const struct instruction *instruction,
		     struct function_exit exit)
{
	struct fetch at_entry = flow_frame_at_entry(), tested = fetch_constant(0);

	exit.link_address = instruction->address;
	if ((exit.guard == GUARD_TAKEN || exit.guard == GUARD_NOT_TAKEN) &&
	    !flow_branch_test(instruction, &tested, &exit.test))
		scan->function->problem = "it leaves by a branch whose condition cannot be read";
	exit.frame = keep_fetch(scan, exit.frame ?: &at_entry);
	if (exit.guard != GUARD_NONE)
		exit.guard_value = keep_fetch(scan, exit.guard_value ?: &tested);
	scan->function->loops |= exit.kind == EXIT_LOOP;
	scan->out_of_memory |= !vec_push(&scan->function->exits, exit);
}

static struct function_exit exit_without_frame(enum exit_kind kind, enum flow_guard guard)
{
	return (struct function_exit){.kind = kind, .guard = guard};
}

/* ---- Indirect jumps ---- */

/*
 * An indirect jump with the frame in place is a switch. Without a frame, only the jump's target
 * tells a switch from a tail call.
 */
static void follow_indirect(struct function_scan *scan, const struct instruction *site,
			    const struct instruction *jump, enum flow_guard guard)
{
	struct function_exit exit = exit_without_frame(EXIT_BEYOND, guard);
	struct fetch target;

	scan->has_indirect_jump = true;
	/* No compiler makes a switch's jump conditional, so a guarded jump is always an exit. */
	if (guard == GUARD_NONE && flow_jump_target(jump, &target)) {
		exit.guard_value = &target;
		exit.guard = GUARD_OUTSIDE;
		pieces_note_switch(scan, site->address, &target);
	}
	if (scan->stack_change > 0 || !has_live_frame(scan, site->address))
		add_exit(scan, site, exit);
}

/* Adds the exit for a thunk that `site` begins or jumps to. False if the thunk stands for none. */
static bool follow_thunk(struct function_scan *scan, const struct instruction *site,
			 const struct thunk *thunk, enum flow_guard guard)
{
	if (thunk->kind == THUNK_RETURN)
		add_exit(scan, site, exit_without_frame(EXIT_RETURN, guard));
	else if (thunk->kind == THUNK_INDIRECT_JUMP)
		follow_indirect(scan, site, &thunk->jump, guard);
	return thunk->kind == THUNK_RETURN || thunk->kind == THUNK_INDIRECT_JUMP;
}

/* ---- Direct jumps ---- */

/* A linker's veneer may be a plain jump too, but a jump with an ordinary symbol is a function. */
static uint64_t past_veneers(const struct function_scan *scan, uint64_t target)
{
	for (size_t i = 0; i < MOST_VENEERS && !function_has(scan->function, target); i++) {
		struct thunk thunk = functions_thunk_at(scan->functions, target);
		struct instruction jump;
		struct code_range range;
		const char *name;

		if (range_around(scan->functions->object, target, &range, &name) &&
		    name_split(name).role != FUNCTION_THUNK)
			break;
		if (thunk.kind == THUNK_VENEER)
			target = thunk.target;
		else if (functions_decode(scan->functions, target, &jump) &&
			 jump.kind == INSTRUCTION_JUMP)
			target = jump.target;
	}
	return target;
}

/*
 * An outliner moves identical epilogues to one place. Returns how many bytes the one at `at` pops.
 */
static int64_t shared_epilogue_size(const struct function_scan *scan, uint64_t at)
{
	struct instruction next;
	int64_t size = 0;

	for (size_t i = 0; i < MOST_EPILOGUE_LENGTH && functions_decode(scan->functions, at, &next);
	     i++, at = after(&next)) {
		if (next.kind == INSTRUCTION_RETURN || next.kind == INSTRUCTION_JUMP ||
		    next.kind == INSTRUCTION_JUMP_INDIRECT ||
		    functions_thunk_at(scan->functions, at).kind)
			return MAX(size, 0);
		if (next.kind != INSTRUCTION_PLAIN && next.kind != INSTRUCTION_CALL)
			break;
		size += instruction_stack_change(&next);
	}
	return 0;
}

static void add_tail_call(struct function_scan *scan, const struct instruction *jump,
			  uint64_t target, struct code_range range, enum flow_guard guard)
{
	struct function_exit exit = exit_without_frame(EXIT_TAIL, guard);
	int64_t popped = shared_epilogue_size(scan, target);
	bool has_frame = target != range.start || has_live_frame(scan, target);
	struct fetch frame = has_frame ? frame_at(scan, jump->address) : flow_frame_at_entry();

	exit.target = range.start;
	exit.skips_entry = has_frame || popped;
	exit.frame = &frame;
	if (!has_frame)
		frame.offset += popped;
	add_exit(scan, jump, exit);
}

static void follow(struct function_scan *scan, const struct instruction *instruction,
		   uint64_t target, enum flow_guard guard)
{
	struct object *object = scan->functions->object;
	struct binary_function *function = scan->function;
	struct code_range range;
	const char *name;

	target = past_veneers(scan, target);
	if (function_has(function, target)) {
		/*
		 * Go jumps to the start after growing the stack, before the entry has run: that is
		 * no loop.
		 */
		if (target == function->entry ||
		    (target == function->start && !object_is_go(object)))
			add_exit(scan, instruction, exit_without_frame(EXIT_LOOP, guard));
		return;
	}

	bool is_known = range_around(object, target, &range, &name) ||
			functions_find_extent(scan->functions, target, &range);
	bool is_here = is_known && !is_stub(scan, target);
	struct thunk thunk = object_thunk_called(object, scan->functions->decoder, target);

	if ((!is_known && is_detour(scan, instruction)) || (is_here && pieces_adopt(scan, range)) ||
	    follow_thunk(scan, instruction, &thunk, guard))
		return;
	/* A callee with a split stack may go on in another segment, and so in another frame. */
	if (!is_here || scan->more_stack.end ||
	    object_has_go_convention(object, target) != function->is_go)
		add_exit(scan, instruction, exit_without_frame(EXIT_BEYOND, guard));
	else
		add_tail_call(scan, instruction, target, range, guard);
}

/*
 * Follows a piece that does not end in a jump or a return. Hand-written code can run on into the
 * next function, and a linker may drop the jump between two pieces. Otherwise a final call is of a
 * function that never returns.
 */
static void follow_end(struct function_scan *scan, const struct instruction *last,
		       struct code_range piece)
{
	struct instruction next;
	struct code_range range;
	const char *name;
	uint64_t end = piece.end;

	if (last->kind == INSTRUCTION_JUMP || last->kind == INSTRUCTION_JUMP_INDIRECT ||
	    last->kind == INSTRUCTION_RETURN || last->kind == INSTRUCTION_HALT)
		return;
	while (!(range_around(scan->functions->object, end, &range, &name) && range.start == end) &&
	       functions_decode(scan->functions, end, &next) && next.kind == INSTRUCTION_NOP)
		end = after(&next);
	if (!object_code_range(scan->functions->object, end, &range) ||
	    pieces_adopt_named(scan, end) || piece.start != scan->function->start ||
	    has_live_frame(scan, last->address))
		return;
	if (last->kind == INSTRUCTION_PLAIN || last->kind == INSTRUCTION_BRANCH)
		follow(scan, last, end,
		       last->kind == INSTRUCTION_BRANCH ? GUARD_NOT_TAKEN : GUARD_NONE);
}

/* ---- The walk ---- */

/* For an indirect call, gcc puts an inline thunk just before the instruction that calls it. */
static bool is_called_from_end(const struct function_scan *scan, uint64_t start, uint64_t end)
{
	struct instruction next = {0};

	while (functions_decode(scan->functions, end, &next) && next.kind == INSTRUCTION_BREAKPOINT)
		end = after(&next);
	return next.kind == INSTRUCTION_CALL && next.target == start;
}

/*
 * Notes any exit at the instruction. Returns the end of the instruction, or of the thunk that it
 * begins.
 */
static uint64_t read_instruction(struct function_scan *scan, const struct instruction *instruction)
{
	struct thunk thunk = functions_thunk_at(scan->functions, instruction->address);

	if (thunk.kind == THUNK_VENEER)
		follow(scan, instruction, thunk.target, GUARD_NONE);
	else if (thunk.kind && !is_called_from_end(scan, instruction->address, thunk.end))
		follow_thunk(scan, instruction, &thunk, GUARD_NONE);
	else if (instruction->kind == INSTRUCTION_RETURN)
		add_exit(scan, instruction, exit_without_frame(EXIT_RETURN, GUARD_NONE));
	else if (instruction->kind == INSTRUCTION_JUMP)
		follow(scan, instruction, instruction->target, GUARD_NONE);
	else if (instruction->kind == INSTRUCTION_BRANCH)
		follow(scan, instruction, instruction->target, GUARD_TAKEN);
	else if (instruction->kind == INSTRUCTION_JUMP_INDIRECT)
		follow_indirect(scan, instruction, instruction, GUARD_NONE);
	return thunk.kind ? thunk.end : after(instruction);
}

static bool precedes_entry(const struct function_scan *scan, uint64_t link_address)
{
	return (link_address >= scan->function->start && link_address < scan->function->entry) ||
	       code_range_has(&scan->more_stack, link_address);
}

static bool must_start_again(const struct function_scan *scan)
{
	return scan->has_indirect_jump && !scan->is_thorough;
}

/* Gives the next instruction of the piece that may matter. */
static bool walk_on(const struct function_scan *scan, struct code_walk *walk,
		    struct instruction *out)
{
	const struct binary_function *function = scan->function;
	struct code_range inner = walk->range;

	if (must_start_again(scan))
		return false;
	/* A branch to the start or to the entry is a loop, and so not an inner one. */
	if (inner.start <= function->entry && inner.end > function->start)
		inner.start = MAX(function->entry, function->start) + 1;
	if (!scan->is_thorough)
		code_walk_skip(walk, inner);
	return code_walk_next(walk, out) && after(out) <= walk->range.end;
}

static void read_piece(struct function_scan *scan, struct code_range piece)
{
	AUTO_WALK struct code_walk walk;
	struct instruction instruction = {0}, last = {.kind = INSTRUCTION_NOP};
	struct address_halves halves = {0};
	uint64_t next = piece.start;

	if (!code_walk_start(&walk, scan->functions, piece)) {
		scan->out_of_memory = true;
		return;
	}
	scan->stack_change = 0;
	while (walk_on(scan, &walk, &instruction)) {
		decode_in_sequence(&halves, &instruction);
		/* Only in a program at a fixed address can a constant be an address. */
		if (scan->is_thorough && instruction.reference &&
		    (instruction.near ||
		     !object_facts(scan->functions->object)->position_independent))
			scan->out_of_memory |= !vec_push(&scan->tables, instruction.reference);
		if (instruction.reference && instruction.near)
			scan->last_table = instruction.reference;
		if (instruction.address >= next && !precedes_entry(scan, instruction.address))
			next = read_instruction(scan, &instruction);
		if (instruction.kind == INSTRUCTION_PLAIN)
			scan->stack_change += instruction_stack_change(&instruction);
		else if (instruction.kind != INSTRUCTION_NOP)
			scan->stack_change = 0;
		if (instruction.kind != INSTRUCTION_PLAIN && instruction.kind != INSTRUCTION_BRANCH)
			scan->last_table = 0;
		if (instruction.kind != INSTRUCTION_NOP &&
		    instruction.kind != INSTRUCTION_BREAKPOINT)
			last = instruction;
	}
	if (must_start_again(scan))
		return;
	/* Where a linker has dropped a last jump, the size may end inside the padding. */
	if (walk.failed ||
	    (walk.offset > piece.end - piece.start && instruction.kind != INSTRUCTION_NOP))
		scan->function->problem = "it has bytes that cannot be decoded";
	else
		follow_end(scan, &last, piece);
}

static void read_function(struct function_scan *scan, uint64_t size)
{
	struct object *object = scan->functions->object;
	struct binary_function *function = scan->function;
	struct code_range range = {function->start, function->start + size};
	const char *name;

	if (!size && !range_around(object, function->start, &range, &name) &&
	    !functions_find_extent(scan->functions, function->start, &range)) {
		function->problem =
			"no symbol or unwind entry gives its size, and its code does not show it";
		return;
	}
	scan->out_of_memory =
		!vec_push(&function->pieces, (struct code_range){function->start, range.end});
	function->is_go = object_has_go_convention(object, function->start);
	entry_find(scan);
	for (size_t i = 0; i < function->pieces.count; i++) {
		read_piece(scan, function->pieces.items[i]);
		if (must_start_again(scan))
			return;
		pieces_follow_exceptions(scan, function->pieces.items[i]);
		if (i + 1 == function->pieces.count)
			pieces_follow_tables(scan);
	}
	pieces_summarise(scan);
	if (function->is_go && !function->loops)
		function->entry = functions_past_go_repeats(scan->functions, function->entry);
}

/* Empties the draft, and keeps the room in its lists. */
static void begin(struct function_scan *scan, struct binary_functions *functions, uint64_t start,
		  bool is_thorough)
{
	struct binary_function *draft = &functions->draft;

	*draft = (struct binary_function){
		.start = start, .entry = start, .pieces = draft->pieces, .exits = draft->exits};
	draft->pieces.count = draft->exits.count = 0;
	*scan = (struct function_scan){functions, draft, .is_thorough = is_thorough};
}

/* Leaves the function in the draft. False if memory ran out. */
static bool analyse(struct binary_functions *functions, uint64_t start, uint64_t size)
{
	struct function_scan scan;
	bool is_thorough = false;

	object_move_on(functions->object);
	do {
		begin(&scan, functions, start, is_thorough);
		read_function(&scan, size);
		vec_free(&scan.tables);
		vec_free(&scan.switches);
		is_thorough = true;
	} while (must_start_again(&scan) && !scan.out_of_memory);
	return !scan.out_of_memory;
}

/* NULL if memory ran out. */
static struct binary_function *keep_draft(struct binary_functions *functions)
{
	struct bump *memory = &functions->memory;
	struct binary_function *kept = bump_copy(memory, &functions->draft, sizeof(*kept));

	if (!kept)
		return NULL;
	kept->pieces.capacity = kept->pieces.count;
	kept->pieces.items = bump_copy(memory, kept->pieces.items,
				       kept->pieces.count * sizeof(*kept->pieces.items));
	kept->exits.capacity = kept->exits.count;
	kept->exits.items = bump_copy(memory, kept->exits.items,
				      kept->exits.count * sizeof(*kept->exits.items));
	if (!kept->pieces.items || !kept->exits.items ||
	    !map_put(&functions->all, kept->start, kept))
		return NULL;
	if (functions->newest)
		functions->newest->next = kept;
	return functions->newest = kept;
}

const struct binary_function *functions_get(struct binary_functions *functions, uint64_t start,
					    uint64_t size)
{
	const struct binary_function *function =
		functions->last_asked ? functions->last_asked->next : NULL;

	if (!function || function->start != start)
		function = map_get(&functions->all, start);
	if (!function && functions->others)
		function = map_get(&functions->others->all, start);
	if (!function && analyse(functions, start, size))
		function = keep_draft(functions);
	return functions->last_asked = function;
}

static void close_own(struct binary_functions *functions)
{
	bump_free(&functions->memory);
	vec_free(&functions->draft.pieces);
	vec_free(&functions->draft.exits);
	map_free(&functions->all);
	map_free_values(&functions->fetches);
	vec_free(&functions->starts);
	decoder_free(functions->decoder);
}

void functions_close(struct binary_functions *functions)
{
	close_own(functions);
	if (functions->others)
		close_own(functions->others);
	free(functions->others);
}
