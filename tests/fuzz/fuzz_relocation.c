/*
 * Decoding and moving instructions. An input is how far to move them, how many, a value for every
 * register, and code. The original and the body are then run side by side, as far as emulation
 * goes.
 */
#include "arch/decoder.h"
#include "fuzz/fuzz.h"
#include "unit/model_machine.h"
#include "unit/same_decoding.h"

#define HOME UINT64_C(0x555500000000)
#define LOW_HOME UINT64_C(0x400000) /* skimming only serves link addresses */
#define ELSEWHERE (UINT64_C(1) << 20)

struct run {
	struct registers registers;
	bool is_whole;		 /* every instruction so far was emulated */
	struct instruction last; /* if it has a length, the run ended at it and cannot go on */
};

struct moving {
	struct instruction instructions[RELOCATED_MAX_INSTRUCTIONS];
	size_t count;
	uint64_t address;
	struct relocated_code body;
};

static struct decoder *decoder;

static bool decode_alone(const uint8_t *code, size_t size, uint64_t address,
			 struct instruction *out)
{
	AUTO_FREE char *copy = fuzz_copy(code, size, false);

	INVARIANT(decodes_as_capstone_does(decoder, (const uint8_t *)copy, size, address, out));
	return decode(decoder, (const uint8_t *)copy, size, address, out);
}

/* ---- One instruction ---- */

static void note_branch(void *context, uint64_t from, uint64_t target)
{
	uint64_t *wanted = context;

	(void)from;
	if (*wanted == target)
		*wanted = 0;
}

static void ignore(void *context, uint64_t address)
{
	(void)context, (void)address;
}

/* A branch that the scan misses could land in the middle of a jump. */
static void check_scan(const struct instruction *in)
{
	uint64_t wanted = in->target, target;

	code_scan_references(in->bytes, in->length, in->address,
			     &(struct reference_visitor){note_branch, ignore, &wanted});
	for (size_t at = 0; at < in->length; at++)
		if (code_short_branch(in->bytes + at, in->length - at, in->address + at, &target))
			note_branch(&wanted, in->address, target);
	INVARIANT(wanted == 0);
}

static bool only_goes_on(const struct instruction *in)
{
	return in->kind == INSTRUCTION_PLAIN || in->kind == INSTRUCTION_NOP ||
	       in->kind == INSTRUCTION_LANDING;
}

/* Where capstone knows the instruction, it is no transfer of control in disguise. */
static void check_against_capstone(const struct instruction *in)
{
	static const unsigned int groups[] = {CS_GRP_JUMP, CS_GRP_CALL, CS_GRP_RET};

	if (!only_goes_on(in) || !decoder_look_closer(decoder, in) ||
	    decoder->scratch->size != in->length)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		INVARIANT(!cs_insn_group(decoder->handle, decoder->scratch, groups[i]));
}

static void check_instruction(const struct instruction *in, const uint8_t *code, size_t size)
{
	struct instruction other;
	struct move move;

	INVARIANT(in->length > 0 && in->length <= MIN(size, INSTRUCTION_MAX));
	INVARIANT(memcmp(in->bytes, code, in->length) == 0);

	/* Its own bytes are all that it takes, and its address only shifts what is relative. */
	INVARIANT(decode_alone(code, in->length, in->address + ELSEWHERE, &other));
	INVARIANT(other.kind == in->kind && other.length == in->length);
	INVARIANT(other.target == (in->target ? in->target + ELSEWHERE : 0));
	INVARIANT(other.near == (in->near ? in->near + ELSEWHERE : 0));

	if (in->kind != INSTRUCTION_FIXED)
		check_scan(in);
	check_against_capstone(in);
	INVARIANT(skims_as_it_decodes(decoder, code, size, LOW_HOME,
				      (struct code_range){LOW_HOME / 2, LOW_HOME + 100},
				      &(size_t){0}));
	decode_move(decoder, in, &move);
	decode_result_use(decoder, in, 0, &(bool){false});
}

/* ---- Running ---- */

static bool is_in_body(const struct moving *moving, uint64_t address)
{
	return address - moving->address < moving->body.size;
}

static bool read_memory(void *context, uint64_t address, void *out, size_t size)
{
	const struct moving *moving = context;

	for (size_t i = 0; i < size; i++)
		((uint8_t *)out)[i] = is_in_body(moving, address + i)
					      ? moving->body.code[address + i - moving->address]
					      : (uint8_t)model_memory(address + i);
	return true;
}

/* What cannot be emulated is followed only for where it leads. */
static void step(struct moving *moving, struct run *run, const struct instruction *in)
{
	if (instruction_can_emulate(in, false) &&
	    instruction_emulate(in, &run->registers, &(struct memory){read_memory, moving}))
		return;
	run->is_whole = false;
	if (only_goes_on(in) || in->kind == INSTRUCTION_SYSTEM_CALL)
		registers_set_pc(&run->registers, in->address + in->length);
	else if (in->kind == INSTRUCTION_CALL)
		registers_set_pc(&run->registers, in->target);
	else
		run->last = *in;
}

/* A signal can stop a thread at any instruction of a body, and it must have a way out there. */
static const struct relocated_point *point_at(const struct moving *moving, uint64_t pc)
{
	const struct relocated_point *point = NULL;

	/* A no-op leaves no bytes, so of two points at one place the later counts. */
	for (size_t i = 0; i < moving->body.point_count; i++)
		if (moving->address + moving->body.points[i].offset == pc)
			point = &moving->body.points[i];
	INVARIANT(point);
	return point;
}

static bool is_gate(const struct moving *moving, const struct relocated_point *point)
{
	uint8_t gate[PATCH_MAX];

	if (point->hit_recorded || point + 1 == moving->body.points + moving->body.point_count ||
	    !point[1].hit_recorded)
		return false;
	patch_open_gate(gate);
	INVARIANT(memcmp(moving->body.code + point->offset, gate, patch_sizes()->jump) == 0);
	return true;
}

static bool holds_constant(const struct relocated_code *body, uint64_t value)
{
	return memmem(body->code, body->size, &value, sizeof(value));
}

/* The first instruction behind a gate: a copy that reaches the same place, or a stand-in. */
static void check_copy(const struct moving *moving, const struct instruction *original,
		       const struct instruction *copy)
{
	bool loads_constant = is_in_body(moving, copy->near);

	if (original->kind == INSTRUCTION_CALL || original->kind == INSTRUCTION_CALL_INDIRECT)
		INVARIANT(holds_constant(&moving->body, original->address + original->length));
	else if (original->kind != INSTRUCTION_PLAIN || !original->steps)
		return;
	else if (loads_constant)
		INVARIANT(!original->near || holds_constant(&moving->body, original->near));
	else if (original->near && !holds_constant(&moving->body, original->near))
		INVARIANT(copy->near == original->near && copy->length == original->length);
	else if (!original->near)
		INVARIANT(copy->length == original->length &&
			  memcmp(copy->bytes, original->bytes, copy->length) == 0);
}

static void check_same_end(const struct run *home, const struct run *away)
{
	INVARIANT(!home->last.length == !away->last.length);
	if (home->last.length) {
		INVARIANT(away->last.near == home->last.near);
		INVARIANT(away->last.kind == home->last.kind ||
			  (home->last.kind == INSTRUCTION_CALL_INDIRECT &&
			   away->last.kind == INSTRUCTION_JUMP_INDIRECT));
	} else if (home->is_whole && away->is_whole) {
		INVARIANT(memcmp(&home->registers, &away->registers, sizeof(home->registers)) == 0);
	} else {
		INVARIANT(registers_pc(&home->registers) == registers_pc(&away->registers));
	}
}

/* The original takes a step whenever the body passes a gate. */
static void run_both(struct moving *moving, uint64_t value)
{
	struct run home = {.is_whole = true}, away;
	const struct instruction *original = NULL;
	size_t gates = 0, steps = 0;

	for (size_t i = 0; i < ARRAY_SIZE(home.registers.words); i++)
		home.registers.words[i] = value;
	registers_set_sp(&home.registers, MODEL_THREAD);
	away = home;
	registers_set_pc(&home.registers, HOME);
	registers_set_pc(&away.registers, moving->address);
	for (uint64_t pc;
	     !away.last.length && is_in_body(moving, pc = registers_pc(&away.registers));) {
		const struct relocated_point *point = point_at(moving, pc);
		struct instruction in;

		INVARIANT(steps++ < moving->body.point_count);
		INVARIANT(decode(decoder, moving->body.code + point->offset,
				 moving->body.size - point->offset, pc, &in));
		INVARIANT(point->address == (point->hit_recorded
						     ? moving->instructions[gates - 1].address
						     : registers_pc(&home.registers)));
		if (original)
			check_copy(moving, take_pointer(original), &in);
		if (in.kind == INSTRUCTION_BREAKPOINT) {
			relocated_leave(point, &away.registers,
					&(struct memory){read_memory, moving});
			break;
		}
		if (is_gate(moving, point)) {
			original = &moving->instructions[gates++];
			step(moving, &home, original);
		}
		step(moving, &away, &in);
	}
	INVARIANT(gates > 0);
	check_same_end(&home, &away);
}

/* A body lies where nothing else does, so no real instruction refers into it. */
static bool refers_into_body(const struct moving *moving)
{
	for (size_t i = 0; i < moving->count; i++) {
		const struct instruction *in = &moving->instructions[i];

		if (is_in_body(moving, in->target) || is_in_body(moving, in->near) ||
		    is_in_body(moving, in->address + in->length))
			return true;
	}
	return false;
}

bool fuzz_one(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size, false);
	struct moving moving = {.address = HOME + 16 * (uint64_t)cursor_signed(&input, 4)};
	size_t most = 1 + cursor_unsigned(&input, 1) % RELOCATED_MAX_INSTRUCTIONS;
	uint64_t value = (uint64_t)cursor_signed(&input, 4), address = HOME;
	struct relocated_code again;

	INVARIANT(decoder || decoder_new(&decoder, NULL) == 0);
	for (struct instruction *in = moving.instructions;
	     moving.count < most && decode_alone(input.at, cursor_left(&input), address, in);
	     in++) {
		check_instruction(in, input.at, cursor_left(&input));
		cursor_take(&input, in->length);
		address += in->length;
		moving.count++;
	}
	if (!relocated_build(moving.instructions, moving.count, moving.address, &moving.body))
		return false;
	INVARIANT(moving.body.size <= RELOCATED_MAX_SIZE &&
		  moving.body.point_count <= ARRAY_SIZE(moving.body.points));

	/* A later attach finds a body by building it again. */
	INVARIANT(relocated_build(moving.instructions, moving.count, moving.address, &again));
	INVARIANT(again.size == moving.body.size &&
		  !memcmp(again.code, moving.body.code, again.size));
	if (!refers_into_body(&moving))
		run_both(&moving, value);
	return true;
}
