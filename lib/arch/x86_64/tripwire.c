#include "arch/tripwire.h"

#include <sys/syscall.h>

#include "arch/x86_64/machine.h"

#define RED_ZONE 128
#define SKIP_RED_ZONE_LENGTH 5

#define PUSH 0x50
#define POP 0x58
#define JUMP_IF_RCX_IS_ZERO 0xe3

/* Only the last takes more than one byte to push. */
static const enum reg saved[] = {RAX, RCX, RDX, RSI, RDI, R11};

bool cpu_has_tripwires(void)
{
	return true;
}

static void emit_stack_op(struct emitter *e, unsigned int opcode, enum reg reg)
{
	if (reg >= R8)
		emit_byte(e, 0x40 | REX_B);
	emit_byte(e, opcode | (reg & 7));
}

static void emit_clear_byte_at_rsi(struct emitter *e)
{
	static const uint8_t code[] = {0xc6, RSI, 0};

	emit_bytes(e, code, sizeof(code));
}

void emit_alarm(struct emitter *e, uint64_t byte_address)
{
	emit_lea(e, RSP, at(RSP, -RED_ZONE));
	for (size_t i = 0; i < ARRAY_SIZE(saved); i++)
		emit_stack_op(e, PUSH, saved[i]);
	emit_constant(e, RSI, byte_address);
	emit_load_sized(e, RCX, at(RSI, 0), 1, false);
	emit_byte(e, JUMP_IF_RCX_IS_ZERO);
	emit_byte(e, 0);

	size_t branch_end = e->size;

	emit_clear_byte_at_rsi(e);
	emit_load(e, RDX, in_reg(RCX));
	emit_constant(e, RAX, SYS_gettid);
	emit_syscall(e);
	emit_load(e, RDI, in_reg(RAX));
	emit_load(e, RSI, in_reg(RAX));
	emit_constant(e, RAX, SYS_tgkill);
	emit_syscall(e);
	if (!e->failed)
		e->code[branch_end - 1] = (uint8_t)(e->size - branch_end);
	for (size_t i = ARRAY_SIZE(saved); i-- > 0;)
		emit_stack_op(e, POP, saved[i]);
	emit_lea(e, RSP, at(RSP, RED_ZONE));
}

bool alarm_leave(struct registers *registers, size_t offset, const struct memory *memory)
{
	uint64_t sp = registers_sp(registers), values[ARRAY_SIZE(saved)];

	if (offset < SKIP_RED_ZONE_LENGTH)
		return true;

	size_t pushed = MIN(offset - SKIP_RED_ZONE_LENGTH, ARRAY_SIZE(saved));

	if (pushed == ARRAY_SIZE(saved)) {
		if (!memory->read(memory->context, sp, values, sizeof(values)))
			return false;
		for (size_t i = 0; i < pushed; i++)
			registers->words[word_of_reg(saved[i])] = values[pushed - 1 - i];
	}
	registers_set_sp(registers, sp + pushed * sizeof(uint64_t) + RED_ZONE);
	registers->words[WORD_OF(orig_rax)] = UINT64_MAX;
	return true;
}

/* Any system call overwrites rcx and r11, so they are free to hold its address and its number. */
void emit_postponed_call(struct emitter *e)
{
	static const uint8_t untracked_jump_to_rcx[] = {0x3e, 0xff, 0xe0 | RCX};

	emit_load(e, RAX, in_reg(R11));
	emit_bytes(e, untracked_jump_to_rcx, sizeof(untracked_jump_to_rcx));
}

void registers_postpone_call(struct registers *registers, uint64_t code_address)
{
	registers->words[WORD_OF(rcx)] = registers_call_address(registers);
	registers->words[WORD_OF(r11)] = registers->words[WORD_OF(orig_rax)];
	registers->words[WORD_OF(orig_rax)] = SYS_gettid;
	registers_set_pc(registers, code_address);
}

void postponed_call_leave(struct registers *registers)
{
	registers->words[WORD_OF(rax)] = registers->words[WORD_OF(r11)];
	registers->words[WORD_OF(orig_rax)] = UINT64_MAX;
	registers_set_pc(registers, registers->words[WORD_OF(rcx)]);
}
