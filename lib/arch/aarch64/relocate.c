/* Moving an instruction out of line. A jump replaces only one, so only one is ever relocated. */
#include "arch/aarch64/machine.h"
#include "runtime/aarch64/frame.h"

/* A load into a vector register borrows this register for the address. */
#define BORROWED X16
#define BORROWED_DEPTH (RED_ZONE + 16)

struct mover {
	struct emitter e;
	struct relocated_code *relocated;
	size_t constant_load; /* the load of the code's one constant, which comes last; or 0 */
	uint64_t constant;
};

static void mark(struct mover *b, uint64_t address, bool hit_recorded, uint8_t pushed)
{
	b->relocated->points[b->relocated->point_count++] =
		(struct relocated_point){address, (uint16_t)b->e.size, pushed, hit_recorded, false};
}

/* The constant is loaded by one instruction, so that the register is never half set. */
static void load_constant(struct mover *b, unsigned int reg, uint64_t value)
{
	b->constant_load = emit_ahead(&b->e, OP_LOAD_LITERAL | reg);
	b->constant = value;
}

/* Conditional branches do not reach far, so the opposite branch skips a jump. */
static void move_branch(struct mover *b, const struct instruction *instruction)
{
	uint32_t word = word_of(instruction);
	size_t not_taken = emit_ahead(&b->e, word ^ (is_b_if(word) ? 1 : BIT_NOT_ZERO));

	mark(b, instruction->target, false, 0);
	emit_jump(&b->e, instruction->target);
	emit_land(&b->e, not_taken);
}

/* The callee returns to the original code, where unwinders expect it to. */
static void move_call(struct mover *b, const struct instruction *instruction)
{
	uint32_t word = word_of(instruction);

	load_constant(b, LR, instruction->address + WORD_SIZE);
	mark(b, instruction->address, true, 0);
	if (instruction->kind == INSTRUCTION_CALL)
		emit_jump(&b->e, instruction->target);
	else if (rn_of(word) != LR)
		emit_u32(&b->e, word & ~BIT_LINKS);
	else
		b->e.failed = true;
}

static void move_literal(struct mover *b, const struct instruction *instruction)
{
	uint32_t word = word_of(instruction);
	enum reg to = rt_of(word);

	if (is_vector_literal(word)) {
		emit_push(&b->e, BORROWED, BORROWED_DEPTH);
		mark(b, instruction->address, true, BORROWED_DEPTH);
		load_constant(b, BORROWED, instruction->near);
		mark(b, instruction->address, true, BORROWED_DEPTH);
		emit_load_vector(&b->e, to, BORROWED, literal_size(word));
		mark(b, instruction->address + WORD_SIZE, false, BORROWED_DEPTH);
		emit_pop(&b->e, BORROWED, BORROWED_DEPTH);
	} else if (literal_size(word) && to != ZR) {
		load_constant(b, to, instruction->near);
		mark(b, instruction->address, true, 0);
		emit_load_sized(&b->e, to, to, 0, literal_size(word), literal_is_signed(word));
	} else {
		emit_u32(&b->e, OP_NOP);
	}
}

/* Relocates one instruction. Returns whether execution can fall through to the next. */
static bool move(struct mover *b, const struct instruction *instruction)
{
	uint32_t word = word_of(instruction);

	switch (instruction->kind) {
	case INSTRUCTION_NOP:
		return true;
	case INSTRUCTION_BRANCH:
		move_branch(b, instruction);
		return true;
	case INSTRUCTION_JUMP:
		emit_jump(&b->e, instruction->target);
		return false;
	case INSTRUCTION_CALL:
	case INSTRUCTION_CALL_INDIRECT:
		move_call(b, instruction);
		return false;
	case INSTRUCTION_JUMP_INDIRECT:
	case INSTRUCTION_RETURN:
	case INSTRUCTION_HALT:
		emit_u32(&b->e, word);
		return false;
	case INSTRUCTION_BREAKPOINT:
	case INSTRUCTION_FIXED:
		b->e.failed = true;
		return false;
	default:
		if (is_literal(word))
			move_literal(b, instruction);
		else if (is_adr_or_adrp(word))
			load_constant(b, rt_of(word), relative_address(word, instruction->address));
		else
			emit_u32(&b->e, word);
		return true;
	}
}

/*
 * Jumps back to the original code, or traps if that is out of reach. No trap may follow a system
 * call, in which a thread can stay until the monitor has gone, nor a load-exclusive, whose store
 * would then always fail.
 */
static void go_back(struct mover *b, const struct instruction *instruction)
{
	uint64_t end = instruction->address + WORD_SIZE;

	mark(b, end, false, 0);
	if (is_in_reach(OP_B, emit_here(&b->e), end) ||
	    instruction->kind == INSTRUCTION_SYSTEM_CALL || is_exclusive(word_of(instruction)))
		emit_jump(&b->e, end);
	else
		emit_u32(&b->e, OP_BRK);
}

bool relocated_build(const struct instruction *instructions, size_t count, uint64_t runtime_address,
		     struct relocated_code *out)
{
	struct mover b = {{out->code, 0, sizeof(out->code), runtime_address, false}, out, 0, 0};

	out->point_count = out->exit_count = 0;
	if (count != 1)
		return false;
	mark(&b, instructions->address, false, 0);
	emit_u32(&b.e, OP_NOP);
	mark(&b, instructions->address, true, 0);
	if (move(&b, instructions))
		go_back(&b, instructions);
	if (b.constant_load) {
		if (emit_here(&b.e) % sizeof(b.constant))
			emit_u32(&b.e, 0);
		emit_land(&b.e, b.constant_load);
		emit_u64(&b.e, b.constant);
	}
	out->size = b.e.size;
	return !b.e.failed;
}

void relocated_leave(const struct relocated_point *point, struct registers *registers,
		     const struct memory *memory)
{
	if (point->pushed)
		memory->read(memory->context, registers_sp(registers), &registers->words[BORROWED],
			     sizeof(uint64_t));
	registers_set_pc(registers, point->address);
	registers_set_sp(registers, registers_sp(registers) + point->pushed);
}
