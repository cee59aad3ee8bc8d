/* Following a function's code to every way out. */
#include "analysis/reading.h"
#include "elf/flow.h"
#include "elf/thunks.h"

#define MOST_VENEERS 3
#define MOST_EPILOGUE_LENGTH 64

int routines_open(struct routines *routines, struct error *err)
{
	const struct object_facts *facts = object_facts(routines->object);

	if (!cpu_runs(facts->machine, facts->is_64_bit))
		return fail(err, ENOTSUP, "%s is not for %s, so its functions cannot be probed",
			    object_path(routines->object), cpu_name());
	return decoder_new(&routines->decoder, err);
}

static bool is_stub(const struct reading *r, uint64_t at)
{
	size_t size;
	const uint8_t *code = object_bytes(r->routines->object, at, &size);

	return code && flow_is_stub(r->routines->decoder, code, size);
}

/* To work around a processor's fault, a linker may move one instruction away and jump to it. */
static bool is_detour(const struct reading *r, const struct instruction *jump)
{
	struct instruction moved, back;

	return jump->kind == INSTRUCTION_JUMP &&
	       routines_decode(r->routines, jump->target, &moved) &&
	       moved.kind == INSTRUCTION_PLAIN &&
	       routines_decode(r->routines, after(&moved), &back) &&
	       back.kind == INSTRUCTION_JUMP && back.target == after(jump) &&
	       routine_has(r->routine, back.target);
}

static void add_way(struct reading *r, const struct instruction *instruction, struct way way)
{
	way.link_address = instruction->address;
	if ((way.guard == GUARD_TAKEN || way.guard == GUARD_NOT_TAKEN) &&
	    !flow_branch_test(instruction, &way.guard_value, &way.test))
		r->routine->problem = "it leaves by a branch whose condition cannot be read";
	r->routine->loops |= way.kind == WAY_LOOP;
	r->out_of_memory |= !vec_push(&r->routine->ways, way);
}

/* The stack is then as the call found it, whatever the unwind tables say: not all cover epilogues.
 */
static struct way way_without_frame(enum way_kind kind, enum flow_guard guard)
{
	return (struct way){.kind = kind, .frame = flow_frame_at_entry(), .guard = guard};
}

/* ---- Indirect jumps ---- */

/* With its frame in place it is a switch. Otherwise only the address that it goes to can tell. */
static void follow_indirect(struct reading *r, const struct instruction *site,
			    const struct instruction *jump, enum flow_guard guard)
{
	struct way way = way_without_frame(WAY_BEYOND, guard);

	/* No compiler makes a switch conditional. */
	if (guard == GUARD_NONE && flow_jump_target(jump, &way.guard_value)) {
		way.guard = GUARD_OUTSIDE;
		pieces_note_switch(r, site->address, &way.guard_value);
	}
	if (r->stack_change > 0 || !has_live_frame(r, site->address))
		add_way(r, site, way);
}

/* Whether there was a way to add, for a thunk that `site` begins or jumps to. */
static bool follow_thunk(struct reading *r, const struct instruction *site,
			 const struct thunk *thunk, enum flow_guard guard)
{
	if (thunk->kind == THUNK_RETURN)
		add_way(r, site, way_without_frame(WAY_RETURN, guard));
	else if (thunk->kind == THUNK_INDIRECT_JUMP)
		follow_indirect(r, site, &thunk->jump, guard);
	return thunk->kind == THUNK_RETURN || thunk->kind == THUNK_INDIRECT_JUMP;
}

/* ---- Direct jumps ---- */

/* A veneer may be a plain jump too. One with a name of the program's is a function, though. */
static uint64_t past_veneers(const struct reading *r, uint64_t target)
{
	for (size_t i = 0; i < MOST_VENEERS && !routine_has(r->routine, target); i++) {
		struct thunk thunk = routines_thunk_at(r->routines, target);
		struct instruction jump;
		struct code_range range;
		const char *name;

		if (range_around(r->routines->object, target, &range, &name) &&
		    name_split(name).role != FUNCTION_THUNK)
			break;
		if (thunk.kind == THUNK_VENEER)
			target = thunk.target;
		else if (routines_decode(r->routines, target, &jump) &&
			 jump.kind == INSTRUCTION_JUMP)
			target = jump.target;
	}
	return target;
}

/* An outliner moves epilogues that are alike to one place. Returns the size of what it pops. */
static int64_t shared_epilogue_size(const struct reading *r, uint64_t at)
{
	struct instruction next;
	int64_t size = 0;

	for (size_t i = 0; i < MOST_EPILOGUE_LENGTH && routines_decode(r->routines, at, &next);
	     i++, at = after(&next)) {
		if (next.kind == INSTRUCTION_RETURN || next.kind == INSTRUCTION_JUMP ||
		    next.kind == INSTRUCTION_JUMP_INDIRECT ||
		    routines_thunk_at(r->routines, at).kind)
			return MAX(size, 0);
		if (next.kind != INSTRUCTION_PLAIN && next.kind != INSTRUCTION_CALL)
			break;
		size += instruction_stack_change(&next);
	}
	return 0;
}

static struct way tail_call(const struct reading *r, const struct instruction *jump,
			    uint64_t target, struct code_range range, enum flow_guard guard)
{
	struct way way = way_without_frame(WAY_TAIL, guard);
	int64_t popped = shared_epilogue_size(r, target);

	way.target = range.start;
	way.skips_entry = target != range.start || popped || has_live_frame(r, target);
	if (target != range.start || has_live_frame(r, target))
		way.frame = frame_at(r, jump->address);
	else
		way.frame.offset += popped;
	return way;
}

static void follow(struct reading *r, const struct instruction *instruction, uint64_t target,
		   enum flow_guard guard)
{
	struct object *object = r->routines->object;
	struct routine *routine = r->routine;
	struct code_range range;
	const char *name;

	target = past_veneers(r, target);
	if (routine_has(routine, target)) {
		/* Go's jump to the start comes before the entry, not after it. */
		if (target == routine->entry || (target == routine->start && !object_is_go(object)))
			add_way(r, instruction, way_without_frame(WAY_LOOP, guard));
		return;
	}

	bool is_known = range_around(object, target, &range, &name) ||
			routines_find_extent(r->routines, target, &range);
	bool is_here = is_known && !is_stub(r, target);
	struct thunk thunk = object_thunk_called(object, r->routines->decoder, target);

	if ((!is_known && is_detour(r, instruction)) || (is_here && pieces_adopt(r, range)) ||
	    follow_thunk(r, instruction, &thunk, guard))
		return;
	/* A callee with a split stack may go on in another segment, and so in another frame. */
	if (!is_here || r->more_stack.end ||
	    object_has_go_convention(object, target) != routine->is_go)
		add_way(r, instruction, way_without_frame(WAY_BEYOND, guard));
	else
		add_way(r, instruction, tail_call(r, instruction, target, range, guard));
}

/*
 * Hand-written code can run on into the next function, and a linker may drop the jump between two
 * pieces. Otherwise a last call is to one that never returns.
 */
static void follow_end(struct reading *r, const struct instruction *last, struct code_range piece)
{
	struct instruction next;
	struct code_range range;
	const char *name;
	uint64_t end = piece.end;

	if (last->kind == INSTRUCTION_JUMP || last->kind == INSTRUCTION_JUMP_INDIRECT ||
	    last->kind == INSTRUCTION_RETURN || last->kind == INSTRUCTION_HALT)
		return;
	while (!(range_around(r->routines->object, end, &range, &name) && range.start == end) &&
	       routines_decode(r->routines, end, &next) && next.kind == INSTRUCTION_NOP)
		end = after(&next);
	if (!object_code_range(r->routines->object, end, &range) || pieces_adopt_named(r, end) ||
	    piece.start != r->routine->start || has_live_frame(r, last->address))
		return;
	if (last->kind == INSTRUCTION_PLAIN || last->kind == INSTRUCTION_BRANCH)
		follow(r, last, end,
		       last->kind == INSTRUCTION_BRANCH ? GUARD_NOT_TAKEN : GUARD_NONE);
}

/* ---- The walk ---- */

/* For an indirect call, gcc puts the thunk just before a call of it. */
static bool is_called_from_end(const struct reading *r, uint64_t start, uint64_t end)
{
	struct instruction next;

	while (routines_decode(r->routines, end, &next) && next.kind == INSTRUCTION_BREAKPOINT)
		end = after(&next);
	return next.kind == INSTRUCTION_CALL && next.target == start;
}

/* Returns the end of what it has dealt with: the instruction, or the thunk that it begins. */
static uint64_t read_instruction(struct reading *r, const struct instruction *instruction)
{
	struct thunk thunk = routines_thunk_at(r->routines, instruction->address);

	if (thunk.kind == THUNK_VENEER)
		follow(r, instruction, thunk.target, GUARD_NONE);
	else if (thunk.kind && !is_called_from_end(r, instruction->address, thunk.end))
		follow_thunk(r, instruction, &thunk, GUARD_NONE);
	else if (instruction->kind == INSTRUCTION_RETURN)
		add_way(r, instruction, way_without_frame(WAY_RETURN, GUARD_NONE));
	else if (instruction->kind == INSTRUCTION_JUMP)
		follow(r, instruction, instruction->target, GUARD_NONE);
	else if (instruction->kind == INSTRUCTION_BRANCH)
		follow(r, instruction, instruction->target, GUARD_TAKEN);
	else if (instruction->kind == INSTRUCTION_JUMP_INDIRECT)
		follow_indirect(r, instruction, instruction, GUARD_NONE);
	return thunk.kind ? thunk.end : after(instruction);
}

static bool precedes_entry(const struct reading *r, uint64_t link_address)
{
	return (link_address >= r->routine->start && link_address < r->routine->entry) ||
	       code_range_has(&r->more_stack, link_address);
}

static void read_piece(struct reading *r, struct code_range piece)
{
	AUTO_WALK struct code_walk walk;
	struct instruction instruction = {0}, last = {.kind = INSTRUCTION_NOP};
	struct address_halves halves = {0};
	uint64_t next = piece.start;

	if (!code_walk_start(&walk, r->routines, piece)) {
		r->out_of_memory = true;
		return;
	}
	r->stack_change = 0;
	while (code_walk_next(&walk, &instruction) && after(&instruction) <= piece.end) {
		decode_in_sequence(&halves, &instruction);
		/* Only in a program at a fixed address can a constant be an address. */
		if (instruction.reference &&
		    (instruction.near || !object_facts(r->routines->object)->position_independent))
			r->out_of_memory |= !vec_push(&r->tables, instruction.reference);
		if (instruction.reference && instruction.near)
			r->last_table = instruction.reference;
		if (instruction.address >= next && !precedes_entry(r, instruction.address))
			next = read_instruction(r, &instruction);
		if (instruction.kind == INSTRUCTION_PLAIN)
			r->stack_change += instruction_stack_change(&instruction);
		else if (instruction.kind != INSTRUCTION_NOP)
			r->stack_change = 0;
		if (instruction.kind != INSTRUCTION_PLAIN && instruction.kind != INSTRUCTION_BRANCH)
			r->last_table = 0;
		if (instruction.kind != INSTRUCTION_NOP &&
		    instruction.kind != INSTRUCTION_BREAKPOINT)
			last = instruction;
	}
	/* Where a linker has dropped a last jump, the size may end inside the padding. */
	if (walk.failed ||
	    (walk.offset > piece.end - piece.start && instruction.kind != INSTRUCTION_NOP))
		r->routine->problem = "it has bytes that cannot be decoded";
	else
		follow_end(r, &last, piece);
}

static void read_routine(struct reading *r, uint64_t size)
{
	struct object *object = r->routines->object;
	struct routine *routine = r->routine;
	struct code_range range = {routine->start, routine->start + size};
	const char *name;

	if (!size && !range_around(object, routine->start, &range, &name) &&
	    !routines_find_extent(r->routines, routine->start, &range)) {
		routine->problem =
			"no symbol or unwind entry gives its size, and its code does not show it";
		return;
	}
	r->out_of_memory =
		!vec_push(&routine->pieces, (struct code_range){routine->start, range.end});
	routine->is_go = object_has_go_convention(object, routine->start);
	entry_find(r);
	for (size_t i = 0; i < routine->pieces.count; i++) {
		read_piece(r, routine->pieces.items[i]);
		pieces_follow_exceptions(r, routine->pieces.items[i]);
		if (i + 1 == routine->pieces.count)
			pieces_follow_tables(r);
	}
	pieces_summarise(r);
	if (routine->is_go && !routine->loops)
		routine->entry = routines_past_go_repeats(r->routines, routine->entry);
}

static void routine_free(struct routine *routine)
{
	vec_free(&routine->ways);
	vec_free(&routine->pieces);
	free(routine);
}

const struct routine *routines_get(struct routines *routines, uint64_t start, uint64_t size)
{
	struct reading r = {.routines = routines, .routine = map_get(&routines->all, start)};

	if (r.routine)
		return r.routine;
	r.routine = malloc(sizeof(*r.routine));
	if (!r.routine)
		return NULL;
	*r.routine = (struct routine){.start = start, .entry = start};
	read_routine(&r, size);
	vec_free(&r.tables);
	vec_free(&r.switches);
	if (!r.out_of_memory && map_put(&routines->all, start, r.routine))
		return r.routine;
	routine_free(r.routine);
	return NULL;
}

void routines_close(struct routines *routines)
{
	struct routine *routine;

	map_each(routine, &routines->all)
		routine_free(routine);
	map_free(&routines->all);
	vec_free(&routines->starts);
	decoder_free(routines->decoder);
}
