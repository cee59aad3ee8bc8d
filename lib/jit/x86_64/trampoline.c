/* The path of a hit, and taking a thread off it. frame.h has the conventions. */
#include <asm/hwcap2.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "jit/x86_64/builder.h"

bool trampoline_sees_thread_pointer(void)
{
	return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
}

void emit_routine(struct builder *b, const uint8_t *routine)
{
	emit_lea_address(&b->e, R9, emit_here(&b->e));

	size_t back = emit_forward(&b->e);

	emit_jump(&b->e, b->request->runtime + offset_of_routine(routine));
	emit_land(&b->e, back);
}

void emit_time(struct builder *b)
{
	struct emitter *e = &b->e;

	if (b->request->use_counter) {
		emit_rdtsc(e);
		emit_shift(e, SHIFT_LEFT, RDX, 32);
		emit_alu(e, ALU_OR, RAX, in_reg(RDX));
	} else {
		emit_constant(e, RAX, SYS_clock_gettime);
		emit_constant(e, RDI, CLOCK_MONOTONIC);
		emit_lea(e, RSI, in_frame(FRAME_SCRATCH));
		emit_syscall(e);
		emit_load(e, RAX, in_frame(FRAME_SCRATCH));
		emit_constant(e, RCX, NS_PER_SECOND);
		emit_multiply(e, RAX, RCX);
		emit_alu(e, ALU_ADD, RAX, in_frame(FRAME_SCRATCH + 8));
	}
	emit_store(e, in_frame(FRAME_TICKS), RAX);
}

static void emit_header(struct builder *b)
{
	emit_constant(&b->e, RDI, b->request->link);
	emit_load(&b->e, RDI, at(RDI, LINK_HEADER));
}

void emit_enter(struct builder *b)
{
	struct emitter *e = &b->e;

	emit_lea(e, RSP, at(RSP, -FRAME_SIZE));
	set_mark(b, MARK_FRAME);
	for (size_t i = 0; i < ARRAY_SIZE(saved_regs); i++)
		emit_store(e, in_frame(FRAME_SAVED + 8 * i), saved_regs[i]);
	set_mark(b, MARK_SAVED);
	emit_flags_to_ax(e);
	emit_store(e, in_frame(FRAME_FLAGS), RAX);
	set_mark(b, MARK_FLAGS);

	emit_header(b);
	emit_alu_constant(e, ALU_CMP, in_reg(RDI), 0);
	b->inert[b->inert_count++] = emit_jump_ahead_if(e, IF_EQUAL);
	emit_compare_u32(e, at(RDI, REGION_ALIVE), b->request->monitor_pid);
	b->inert[b->inert_count++] = emit_jump_ahead_if(e, IF_NOT_EQUAL);
}

/*
 * The processor may read the counter before an earlier load has its value, and so before another
 * thread has stored that. The header is in %rdi.
 */
static void emit_clock_fence(struct builder *b)
{
	if (!b->request->use_counter)
		return;
	emit_compare_u32(&b->e, at(RDI, REGION_ORDERS_CLOCK), 0);

	size_t alone = emit_jump_ahead_if(&b->e, IF_EQUAL);

	emit_lfence(&b->e);
	emit_land(&b->e, alone);
}

/* Leaves the ring in %r10 and the place for the records in %r8. */
void emit_reserve(struct builder *b)
{
	struct emitter *e = &b->e;

	if (b->filtered)
		emit_header(b);
	if (trampoline_sees_thread_pointer())
		emit_read_fs_base(e, R11);
	else
		emit_constant(e, R11, 0);
	emit_not(e, R11);
	emit_constant(e, RSI, KEY_MULTIPLIER);
	emit_multiply(e, RSI, R11);
	emit_load(e, RCX, at(RDI, REGION_INDEX));
	emit_shift_by_cl(e, SHIFT_RIGHT, RSI);
	emit_alu_constant(e, ALU_AND, in_reg(RCX), ~INDEX_SHIFT_MASK);
	emit_shift(e, SHIFT_LEFT, RSI, SLOT_SHIFT);
	emit_alu(e, ALU_ADD, RSI, in_reg(RCX));
	emit_alu(e, ALU_CMP, R11, at(RSI, SLOT_KEY));
	b->no_ring = emit_jump_ahead_if(e, IF_NOT_EQUAL);

	emit_load(e, R10, at(RSI, SLOT_RING));
	emit_load(e, R8, at(R10, RING_HEAD));
	emit_lea(e, RAX, at(R8, (int32_t)b->needed));
	emit_alu(e, ALU_CMP, RAX, at(R10, RING_LIMIT));
	b->no_room = emit_jump_ahead_if(e, IF_ABOVE);

	/* Whatever the target has done to the control block, the writes stay inside the ring. */
	b->reserved = emit_here(e);
	emit_alu(e, ALU_AND, R8, at(RSI, SLOT_MASK));
	emit_lea(e, RAX, at(R8, (int32_t)b->needed - 8));
	emit_alu(e, ALU_CMP, RAX, at(RSI, SLOT_MASK));
	b->inert[b->inert_count++] = emit_jump_ahead_if(e, IF_ABOVE);
	emit_alu(e, ALU_ADD, R8, at(RSI, SLOT_DATA));
	emit_store(e, in_frame(FRAME_FIRST), R8);
	emit_clock_fence(b);
}

void emit_commit(struct builder *b)
{
	emit_alu(&b->e, ALU_SUB, R8, in_frame(FRAME_FIRST));
	emit_add_to_memory(&b->e, at(R10, RING_HEAD), R8);
}

void emit_restore(struct builder *b)
{
	struct emitter *e = &b->e;

	emit_load(e, RAX, in_frame(FRAME_FLAGS));
	emit_flags_from_ax(e);
	for (size_t i = 0; i < ARRAY_SIZE(saved_regs); i++)
		emit_load(e, saved_regs[i], in_frame(FRAME_SAVED + 8 * i));
	emit_lea(e, RSP, at(RSP, FRAME_SIZE));
}

void emit_cold_paths(struct builder *b)
{
	struct emitter *e = &b->e;

	emit_land(e, b->no_ring);
	emit_land(e, b->no_room);
	emit_store_constant(e, in_frame(FRAME_RECORD), (int32_t)b->needed);
	emit_routine(b, runtime_find_ring);
	emit_alu_constant(e, ALU_CMP, in_reg(RAX), 0);

	size_t drop = emit_jump_ahead_if(e, IF_NOT_EQUAL);

	emit_load(e, R8, at(R10, RING_HEAD));
	emit_jump(e, b->reserved);
	emit_land(e, drop);
	if (b->filtered)
		emit_load(e, RCX, in_frame(FRAME_WANTED));
	else
		emit_constant(e, RCX, b->request->probe_count);
	emit_lock(e);
	emit_add_to_memory(e, at(RAX, 0), RCX);
	set_mark(b, MARK_DROPPED);
	emit_jump(e, e->runtime_address + b->map->marks[MARK_COMMITTED]);
}

/* ---- Taking a thread out ---- */

uint64_t runtime_leave(pid_t tid, struct registers *registers, uint64_t runtime_offset,
		       const struct memory *memory)
{
	(void)tid;
	(void)runtime_offset;
	(void)memory;
	return registers->words[WORD_OF(r9)] - 1;
}

bool trampoline_leave(const struct trampoline_map *map, uint64_t offset,
		      struct registers *registers, const struct memory *memory,
		      struct trampoline_exit *out)
{
	const uint32_t *marks = map->marks;
	uint64_t frame[FRAME_SCRATCH / 8] = {0};
	uint64_t *flags = &registers->words[WORD_OF(eflags)];

	*out = (struct trampoline_exit){
		.passed = (offset >= marks[MARK_COMMITTED] && offset <= marks[MARK_RESTORED]) ||
			  (offset && offset == marks[MARK_DROPPED]),
	};
	if (offset < marks[MARK_FRAME] || offset == marks[MARK_RESTORED])
		return true;
	if (offset >= marks[MARK_SAVED]) {
		size_t size = offset < marks[MARK_FLAGS] ? FRAME_FLAGS : sizeof(frame);

		if (!memory->read(memory->context, registers_sp(registers), frame, size))
			return false;
		for (size_t i = 0; i < ARRAY_SIZE(saved_regs); i++)
			registers->words[word_of_reg(saved_regs[i])] = frame[FRAME_SAVED / 8 + i];
	}
	if (offset >= marks[MARK_FLAGS]) {
		uint64_t ax = frame[FRAME_FLAGS / 8];

		*flags &= ~(uint64_t)(FLAGS_IN_AH | FLAG_OVERFLOW);
		*flags |= (ax >> 8 & FLAGS_IN_AH) | (ax & 1 ? FLAG_OVERFLOW : 0);
		out->signal_mask = frame[FRAME_TICKS / 8];
	}
	registers_set_sp(registers, registers_sp(registers) + FRAME_SIZE);
	/* A wait for room is abandoned, not restarted. */
	registers->words[WORD_OF(orig_rax)] = UINT64_MAX;
	return true;
}
