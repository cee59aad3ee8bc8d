#include "probe/routine.h"

#include "base/cursor.h"
#include "object/flow.h"

#define GO_CHECK_LENGTH 8   /* instructions in Go's check for room on the stack, at most */
#define GO_GROWTH_LENGTH 96 /* and in the code that grows it and starts the function again */

struct reading {
	struct routines *routines;
	struct routine *routine;
	VEC(uint64_t) addresses; /* that the code has taken since its last indirect jump: tables,
				    perhaps */
	bool out_of_memory;
};

int routines_open(struct routines *routines, struct error *err)
{
	const struct object_facts *facts = object_facts(routines->object);

	if (!cpu_runs(facts->machine, facts->is_64_bit))
		return fail(err, ENOTSUP, "%s is not for %s, so its functions cannot be probed",
			    object_path(routines->object), cpu_name());
	return decoder_new(&routines->decoder, err);
}

bool routines_decode(const struct routines *routines, uint64_t link_address,
		     struct instruction *out)
{
	size_t size;
	const uint8_t *code = object_bytes(routines->object, link_address, &size);

	return code && decode(routines->decoder, code, size, link_address, out);
}

bool code_walk_start(struct code_walk *walk, const struct routines *routines,
		     struct code_range range)
{
	size_t size;
	const uint8_t *code = object_bytes(routines->object, range.start, &size);

	*walk = (struct code_walk){.routines = routines, .range = range};
	return code_data_find(code, MIN(size, range.end - range.start), &walk->data);
}

void code_walk_end(struct code_walk *walk)
{
	free(walk->data.words);
}

static void skip_data(struct code_walk *walk)
{
	for (size_t size = 1; size && walk->offset < walk->data.size; walk->offset += size)
		size = code_data_at(&walk->data, walk->offset);
}

bool code_walk_next(struct code_walk *walk, struct instruction *out)
{
	if (walk->may_meet_data)
		skip_data(walk);
	if (walk->offset >= walk->range.end - walk->range.start)
		return false;
	walk->failed = !routines_decode(walk->routines, walk->range.start + walk->offset, out);
	if (walk->failed)
		return false;
	walk->offset += out->length;
	if (out->kind != INSTRUCTION_NOP)
		walk->may_meet_data =
			out->kind != INSTRUCTION_PLAIN && out->kind != INSTRUCTION_BRANCH;
	return true;
}

static uint64_t after(const struct instruction *instruction)
{
	return instruction->address + instruction->length;
}

static bool is_own(const struct routine *routine, uint64_t link_address)
{
	for (size_t i = 0; i < routine->part_count; i++)
		if (code_range_has(&routine->parts[i], link_address))
			return true;
	return false;
}

/* ---- The entry ---- */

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

static uint64_t find_entry(const struct reading *r)
{
	uint64_t entry = r->routine->start, at = entry;
	struct instruction instruction;

	if (routines_decode(r->routines, at, &instruction) &&
	    instruction.kind == INSTRUCTION_LANDING && is_own(r->routine, after(&instruction)))
		return after(&instruction);
	for (size_t i = 0; object_is_go(r->routines->object) && i < GO_CHECK_LENGTH &&
			   routines_decode(r->routines, at, &instruction);
	     i++, at = after(&instruction)) {
		if (instruction.kind == INSTRUCTION_BRANCH && starts_again(r, instruction.target))
			entry = after(&instruction);
		else if (instruction.kind != INSTRUCTION_PLAIN &&
			 instruction.kind != INSTRUCTION_NOP)
			break;
	}
	return entry;
}

/* ---- The ways out ---- */

/* Without an unwind entry, code that leaves a function is taken to have left its frame. */
static struct fetch frame_at(const struct reading *r, uint64_t link_address)
{
	uint16_t base;
	int64_t offset;

	return object_frame_address(r->routines->object, link_address, &base, &offset)
		       ? flow_frame_from(base, offset)
		       : flow_frame_at_entry();
}

static bool has_live_frame(const struct reading *r, uint64_t link_address)
{
	struct fetch frame = frame_at(r, link_address), at_entry = flow_frame_at_entry();

	return !fetch_equal(&frame, &at_entry);
}

static bool range_around(struct object *object, uint64_t link_address, struct code_range *out,
			 const char **name)
{
	struct symbol symbol;

	*name = "";
	if (!object_function_at(object, link_address, &symbol))
		return object_code_range(object, link_address, out);
	*name = symbol.name;
	*out = (struct code_range){symbol.link_address, symbol.link_address + symbol.size};
	return true;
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
	       is_own(r->routine, back.target);
}

static void add_way(struct reading *r, const struct instruction *instruction, struct way way)
{
	way.link_address = instruction->address;
	way.frame =
		way.kind == WAY_RETURN ? flow_frame_at_entry() : frame_at(r, instruction->address);
	if ((way.guard == GUARD_TAKEN || way.guard == GUARD_NOT_TAKEN) &&
	    !flow_branch_test(instruction, &way.guard_value, &way.test))
		r->routine->problem = "it leaves by a branch whose condition cannot be read";
	r->routine->loops |= way.kind == WAY_LOOP;
	r->out_of_memory |= !vec_push(&r->routine->ways, way);
}

/* Code that starts with a frame in place cannot be called, so it is the part of whoever jumps
 * there. */
static void follow(struct reading *r, const struct instruction *instruction, uint64_t target,
		   enum flow_guard guard)
{
	struct object *object = r->routines->object;
	struct routine *routine = r->routine;
	struct way way = {.kind = WAY_BEYOND, .guard = guard};
	struct code_range range;
	const char *name;

	if (is_own(routine, target)) {
		/* Go's jump to the start comes before the entry, not after it. */
		if (target == routine->entry || (target == routine->start && !object_is_go(object)))
			add_way(r, instruction, (struct way){.kind = WAY_LOOP, .guard = guard});
		return;
	}
	if (!range_around(object, target, &range, &name) && is_detour(r, instruction))
		return;
	if (is_stub(r, target) || !range_around(object, target, &range, &name) ||
	    strstr(name, "_indirect_thunk") ||
	    object_has_go_convention(object, target) != routine->is_go) {
		add_way(r, instruction, way);
	} else if (!strstr(name, ".cold") && !has_live_frame(r, range.start)) {
		way.kind = WAY_TAIL;
		way.target = range.start;
		way.skips_entry = target != range.start;
		add_way(r, instruction, way);
	} else if (routine->part_count < FLOW_MAX_PARTS) {
		routine->parts[routine->part_count++] = range;
	} else {
		routine->problem = "it has too many parts";
	}
}

/* In a stripped file, a cold case is known by starting with the frame that the switch has. */
static bool is_cold_case(const struct reading *r, uint64_t jump, uint64_t target,
			 struct code_range *range)
{
	struct fetch frame = frame_at(r, jump), there = frame_at(r, target);
	struct code_range own;
	const char *name, *own_name;

	if (!range_around(r->routines->object, target, range, &name) ||
	    !range_around(r->routines->object, r->routine->start, &own, &own_name))
		return false;
	if (*name)
		return strncmp(name, own_name, strlen(own_name)) == 0 &&
		       strncmp(name + strlen(own_name), ".cold", strlen(".cold")) == 0;
	return has_live_frame(r, range->start) && fetch_equal(&frame, &there);
}

/* A cold part may have no other way in than a jump table, which holds addresses or distances. */
static void follow_table(struct reading *r, uint64_t jump, uint64_t table, size_t entry_size)
{
	struct routine *routine = r->routine;
	size_t size = 0;
	const uint8_t *bytes = object_bytes(r->routines->object, table, &size);
	struct cursor entries = cursor_over(bytes, bytes ? size : 0, HOST_BIG_ENDIAN);
	struct code_range range;

	for (;;) {
		uint64_t target = (uint64_t)cursor_signed(&entries, entry_size) +
				  (entry_size == sizeof(uint64_t) ? 0 : table);

		if (entries.failed)
			return;
		if (is_own(routine, target) ||
		    target == routine->parts[0].end) /* an unreachable case */
			continue;
		if (routine->part_count == FLOW_MAX_PARTS || !is_cold_case(r, jump, target, &range))
			return;
		routine->parts[routine->part_count++] = range;
	}
}

/* With its frame in place it is a switch. Otherwise only the address that it goes to can tell. */
static void follow_indirect(struct reading *r, const struct instruction *instruction)
{
	struct way way = {.kind = WAY_BEYOND};

	if (flow_jump_target(instruction, &way.guard_value))
		way.guard = GUARD_OUTSIDE;
	if (way.guard && way.guard_value.base == FETCH_NO_REGISTER)
		follow_table(r, instruction->address, (uint64_t)way.guard_value.offset,
			     sizeof(uint64_t));
	else if (way.guard)
		vec_each(table, &r->addresses)
			follow_table(r, instruction->address, *table, sizeof(int32_t));
	r->addresses.count = 0;
	if (!has_live_frame(r, instruction->address))
		add_way(r, instruction, way);
}

/* Hand-written code can run on into the next function. A last call is to one that never returns. */
static void follow_end(struct reading *r, const struct instruction *last, uint64_t end)
{
	struct instruction next;

	if (last->kind != INSTRUCTION_PLAIN && last->kind != INSTRUCTION_BRANCH)
		return;
	for (struct code_range range; !object_code_range(r->routines->object, end, &range);
	     end = after(&next))
		if (!routines_decode(r->routines, end, &next) || next.kind != INSTRUCTION_NOP)
			return;
	follow(r, last, end, last->kind == INSTRUCTION_BRANCH ? GUARD_NOT_TAKEN : GUARD_NONE);
}

static void read_part(struct reading *r, struct code_range part)
{
	AUTO_WALK struct code_walk walk;
	struct instruction instruction, last = {.kind = INSTRUCTION_HALT};

	if (!code_walk_start(&walk, r->routines, part)) {
		r->out_of_memory = true;
		return;
	}
	while (code_walk_next(&walk, &instruction) && after(&instruction) <= part.end) {
		if (instruction.reference && instruction.near)
			r->out_of_memory |= !vec_push(&r->addresses, instruction.reference);
		if (instruction.kind == INSTRUCTION_RETURN)
			add_way(r, &instruction, (struct way){.kind = WAY_RETURN});
		else if (instruction.kind == INSTRUCTION_JUMP)
			follow(r, &instruction, instruction.target, GUARD_NONE);
		else if (instruction.kind == INSTRUCTION_BRANCH)
			follow(r, &instruction, instruction.target, GUARD_TAKEN);
		else if (instruction.kind == INSTRUCTION_JUMP_INDIRECT)
			follow_indirect(r, &instruction);
		if (instruction.kind != INSTRUCTION_NOP &&
		    instruction.kind != INSTRUCTION_BREAKPOINT)
			last = instruction;
	}
	if (walk.failed || walk.offset > part.end - part.start)
		r->routine->problem = "it has bytes that cannot be decoded";
	else if (part.start == r->routine->start && !has_live_frame(r, last.address))
		follow_end(r, &last, part.end);
}

static void read_routine(struct reading *r, uint64_t size)
{
	struct object *object = r->routines->object;
	struct routine *routine = r->routine;
	struct code_range range = {routine->start, routine->start + size};
	const char *name;

	if (!size && !range_around(object, routine->start, &range, &name)) {
		routine->problem = "no symbol or unwind entry gives its size";
		return;
	}
	routine->parts[routine->part_count++] = (struct code_range){routine->start, range.end};
	routine->is_go = object_has_go_convention(object, routine->start);
	routine->entry = find_entry(r);
	for (size_t i = 0; i < routine->part_count; i++)
		read_part(r, routine->parts[i]);
}

static void routine_free(struct routine *routine)
{
	vec_free(&routine->ways);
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
	vec_free(&r.addresses);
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
	decoder_free(routines->decoder);
}
