/* Moving instructions out of line. */
#include "arch/x86_64/machine.h"

struct mover {
	struct emitter e;
	struct relocated_code *relocated;
};

static void mark(struct mover *b, uint64_t address, bool hit_recorded, uint8_t pushed)
{
	b->relocated->points[b->relocated->point_count++] =
		(struct relocated_point){address, (uint16_t)b->e.size, pushed, hit_recorded, false};
}

/* Notes the jump or the branch that has just been emitted. */
static void note_exit(struct mover *b, uint64_t target)
{
	b->relocated->exits[b->relocated->exit_count++] =
		(struct relocated_exit){target, (uint16_t)(b->e.size - sizeof(int32_t))};
}

static void leave_for(struct mover *b, uint64_t target)
{
	emit_jump(&b->e, target);
	note_exit(b, target);
}

/* Copies the instruction from byte `from` on, with its rip-relative operand still on target. */
static void copy_rest(struct emitter *e, const struct instruction *instruction, size_t from)
{
	size_t distance_at = instruction->encoding[RIP_DISTANCE_AT];

	if (distance_at) {
		emit_bytes(e, instruction->bytes + from, distance_at - from);
		from = distance_at + 4;
		emit_distance(e, instruction->near, instruction->length - from);
	}
	emit_bytes(e, instruction->bytes + from, instruction->length - from);
}

/* loop and jrcxz have only a short form, so they hop over a jump that goes on. */
static void move_branch(struct mover *b, const struct instruction *instruction)
{
	const uint8_t *opcode = instruction->bytes + instruction->encoding[OPCODE_AT];
	uint8_t hop[PATCH_MAX];

	if ((opcode[0] & 0xfc) != 0xe0) {
		emit_jump_if(&b->e, opcode[opcode[0] == 0x0f] & 0x0f, instruction->target);
		note_exit(b, instruction->target);
		return;
	}
	emit_bytes(&b->e, instruction->bytes, instruction->length - 1U);
	emit_byte(&b->e, patch_sizes()->hop);
	mark(b, instruction->address + instruction->length, false, 0);
	patch_hop(hop, 0, (uint64_t)patch_sizes()->hop + patch_sizes()->jump);
	emit_bytes(&b->e, hop, patch_sizes()->hop);
	mark(b, instruction->target, false, 0);
	leave_for(b, instruction->target);
}

/* The jump that an indirect call becomes, once the return address is on the stack. */
static void emit_call_as_jump(struct emitter *e, const struct instruction *instruction)
{
	size_t start = e->size, modrm_at = instruction->encoding[MODRM_AT];
	unsigned int as_jump = (instruction->bytes[modrm_at] & 0xc7U) | 4 << 3;
	struct operand_x86 operand = instruction_operand(instruction);

	emit_bytes(e, instruction->bytes, modrm_at);
	if (operand.base != RSP) {
		emit_byte(e, as_jump);
		copy_rest(e, instruction, modrm_at + 1);
		return;
	}
	/* The push has moved the stack pointer, and overwritten the word below it. */
	if (!operand.is_memory || (operand.displacement < 0 && operand.displacement > -16) ||
	    !fits_32((int64_t)operand.displacement + 8))
		e->failed = true;
	emit_byte(e, (as_jump & 0x3f) | 2 << 6);
	emit_byte(e, instruction->bytes[modrm_at + 1]);
	emit_u32(e, (uint32_t)operand.displacement + 8);
	/* With many prefixes, the wider offset can make the instruction too long to run. */
	e->failed |= e->size - start > INSTRUCTION_MAX;
}

/* The callee returns to the original code, where unwinders expect it to. */
static void move_call(struct mover *b, const struct instruction *instruction)
{
	emit_push_from(&b->e, emit_here(&b->e));

	size_t return_address = emit_forward(&b->e);

	mark(b, instruction->address, true, 8);
	if (instruction->kind == INSTRUCTION_CALL)
		emit_jump(&b->e, instruction->target);
	else
		emit_call_as_jump(&b->e, instruction);
	emit_land(&b->e, return_address);
	emit_u64(&b->e, instruction->address + instruction->length);
}

/* Relocates one instruction. Returns whether execution can fall through to the next. */
static bool move(struct mover *b, const struct instruction *instruction)
{
	uint64_t next = instruction->address + instruction->length;

	switch (instruction->kind) {
	case INSTRUCTION_NOP:
	case INSTRUCTION_LANDING:
		return true;
	case INSTRUCTION_BRANCH:
		move_branch(b, instruction);
		return true;
	case INSTRUCTION_JUMP:
		leave_for(b, instruction->target);
		return false;
	case INSTRUCTION_CALL:
	case INSTRUCTION_CALL_INDIRECT:
		move_call(b, instruction);
		return false;
	case INSTRUCTION_SYSTEM_CALL:
		copy_rest(&b->e, instruction, 0);
		if (instruction->bytes[instruction->encoding[OPCODE_AT]] == 0x0f) {
			mark(b, next, false, 0);
			b->relocated->points[b->relocated->point_count - 1].after_system_call =
				true;
			emit_constant(&b->e, RCX, next); /* syscall leaves its own end there */
		}
		return true;
	case INSTRUCTION_BREAKPOINT:
	case INSTRUCTION_FIXED:
		b->e.failed = true;
		return false;
	default:
		copy_rest(&b->e, instruction, 0);
		return instruction->kind == INSTRUCTION_PLAIN;
	}
}

bool relocated_build(const struct instruction *instructions, size_t count, uint64_t runtime_address,
		     struct relocated_code *out)
{
	struct mover b = {{out->code, 0, sizeof(out->code), runtime_address, false}, out};
	uint8_t gate[PATCH_MAX];
	bool goes_on = true;

	out->point_count = out->exit_count = 0;
	if (count == 0 || count > RELOCATED_MAX_INSTRUCTIONS)
		return false;
	patch_open_gate(gate);
	for (size_t i = 0; i < count; i++) {
		/* A callee would return to the original of the next instruction. */
		if (i && instruction_is_call(instructions[i - 1].kind))
			return false;
		mark(&b, instructions[i].address, false, 0);
		emit_bytes(&b.e, gate, patch_sizes()->jump);
		mark(&b, instructions[i].address, true, 0);
		goes_on = move(&b, &instructions[i]);
	}
	if (goes_on) {
		uint64_t end = instructions[count - 1].address + instructions[count - 1].length;

		mark(&b, end, false, 0);
		leave_for(&b, end);
	}
	out->size = b.e.size;
	return !b.e.failed;
}

void relocated_leave(const struct relocated_point *point, struct registers *registers,
		     const struct memory *memory)
{
	(void)memory;
	registers_set_pc(registers, point->address);
	registers_set_sp(registers, registers_sp(registers) + point->pushed);
	if (point->after_system_call)
		registers->words[WORD_OF(rcx)] = point->address;
}
