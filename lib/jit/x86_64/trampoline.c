/* The path of a hit. */
#include "jit/x86_64/builder.h"

void emit_time(struct builder *b)
{
	struct emitter *e = &b->e;

	if (b->request->use_counter) {
		emit_rdtsc(e);
		emit_shift(e, SHIFT_LEFT, RDX, 32);
		emit_alu(e, ALU_OR, RAX, in_reg(RDX));
	} else {
		emit_routine(b, runtime_at_read_clock);
	}
	emit_store(e, in_frame(FRAME_TICKS), RAX);
}

static_assert(FRAME_SIZE - NOTE_DEPTH > FRAME_FLAGS, "the note leaves the saved registers alone");

void emit_seal_time(struct builder *b, uint64_t seal)
{
	size_t note = b->map->frame_size - (size_t)NOTE_DEPTH;

	emit_load(&b->e, RCX, in_frame(FRAME_TICKS));
	emit_constant(&b->e, RAX, seal);
	emit_alu(&b->e, ALU_ADD, RAX, in_reg(RCX));
	emit_store(&b->e, in_frame(note + 8), RCX);
	emit_store(&b->e, in_frame(note), RAX);
}

static void emit_header(struct builder *b)
{
	emit_constant(&b->e, RDI, b->request->link);
	emit_load(&b->e, RDI, at(RDI, LINK_HEADER));
}

void emit_skips_if_dead(struct builder *b, size_t skips[SKIPS_IF_DEAD])
{
	struct emitter *e = &b->e;

	emit_header(b);
	emit_alu_constant(e, ALU_CMP, in_reg(RDI), 0);
	skips[0] = emit_jump_ahead_if(e, IF_EQUAL);
	emit_compare_u32(e, at(RDI, offsetof(struct region_header, alive)),
			 b->request->monitor_pid);
	skips[1] = emit_jump_ahead_if(e, IF_NOT_EQUAL);
}

void emit_enter(struct builder *b)
{
	struct emitter *e = &b->e;

	b->map->frame_size = (uint16_t)(bytes_of_slots(b->slot_count) +
					(b->request->tight_frame ? TIGHT_FRAME_SIZE : FRAME_SIZE));
	emit_lea(e, RSP, at(RSP, -b->map->frame_size));
	set_mark(b, MARK_FRAME);
#pragma GCC unroll 16
	for (size_t i = 0; i < ARRAY_SIZE(saved_regs); i++)
		emit_store(e, in_frame(FRAME_SAVED + 8 * i), saved_regs[i]);
	set_mark(b, MARK_SAVED);
	emit_flags_to_ax(e);
	emit_store(e, in_frame(FRAME_FLAGS), RAX);
	set_mark(b, MARK_FLAGS);
	emit_skips_if_dead(b, b->inert);
	b->inert_count = SKIPS_IF_DEAD;
}

size_t emit_skip_if_muted(struct builder *b, uint32_t mute)
{
	emit_constant(&b->e, RAX, b->request->link);
	emit_compare_u32(&b->e, at(RAX, (int32_t)mute), 0);
	return emit_jump_ahead_if(&b->e, IF_NOT_EQUAL);
}

/*
 * The processor may read the counter before an earlier load has its value, so a hit could be
 * stamped before the store in another thread that caused it. The region's header is in %rdi.
 */
static void emit_clock_fence(struct builder *b)
{
	if (!b->request->use_counter)
		return;
	emit_compare_u32(&b->e, at(RDI, offsetof(struct region_header, orders_clock)), 0);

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
	if (can_read_thread_pointer())
		emit_read_fs_base(e, R11);
	else
		emit_constant(e, R11, 0);
	emit_not(e, R11);
	emit_constant(e, RSI, KEY_MULTIPLIER);
	emit_multiply(e, RSI, R11);
	emit_load(e, RCX, at(RDI, offsetof(struct region_header, index)));
	emit_shift_by_cl(e, SHIFT_RIGHT, RSI);
	emit_alu_constant(e, ALU_AND, in_reg(RCX), ~TABLE_SHIFT_MASK);
	emit_shift(e, SHIFT_LEFT, RSI, (unsigned int)__builtin_ctz(sizeof(struct slot)));
	emit_alu(e, ALU_ADD, RSI, in_reg(RCX));
	emit_alu(e, ALU_CMP, R11, at(RSI, offsetof(struct slot, key)));
	b->no_ring = emit_jump_ahead_if(e, IF_NOT_EQUAL);

	emit_load(e, R10, at(RSI, offsetof(struct slot, ring)));
	emit_load(e, R8, at(R10, offsetof(struct ring, head)));
	emit_lea(e, RAX, at(R8, (int32_t)b->needed));
	emit_alu(e, ALU_CMP, RAX, at(R10, offsetof(struct ring, limit)));
	b->no_room = emit_jump_ahead_if(e, IF_ABOVE);

	/* Whatever the target has done to the control block, the writes stay inside the ring. */
	b->reserved = emit_here(e);
	emit_alu(e, ALU_AND, R8, at(RSI, offsetof(struct slot, mask)));
	emit_lea(e, RAX, at(R8, (int32_t)b->needed - 8));
	emit_alu(e, ALU_CMP, RAX, at(RSI, offsetof(struct slot, mask)));
	b->inert[b->inert_count++] = emit_jump_ahead_if(e, IF_ABOVE);
	emit_alu(e, ALU_ADD, R8, at(RSI, offsetof(struct slot, data)));
	emit_store(e, in_frame(FRAME_FIRST), R8);
	emit_clock_fence(b);
}

void emit_commit(struct builder *b)
{
	emit_alu(&b->e, ALU_SUB, R8, in_frame(FRAME_FIRST));
	emit_add_to_memory(&b->e, at(R10, offsetof(struct ring, head)), R8);
}

void emit_restore(struct builder *b)
{
	struct emitter *e = &b->e;

	emit_load(e, RAX, in_frame(FRAME_FLAGS));
	emit_flags_from_ax(e);
#pragma GCC unroll 16
	for (size_t i = 0; i < ARRAY_SIZE(saved_regs); i++)
		emit_load(e, saved_regs[i], in_frame(FRAME_SAVED + 8 * i));
	emit_lea(e, RSP, at(RSP, b->map->frame_size));
}

void emit_cold_paths(struct builder *b)
{
	struct emitter *e = &b->e;

	emit_land(e, b->no_ring);
	emit_land(e, b->no_room);
	emit_load(e, RAX, in_reg(R11));
	emit_argument(b, b->needed);
	emit_routine(b, runtime_at_find_ring);

	size_t failed = emit_skip_if_routine(b, false);

	emit_header(b);
	emit_load(e, RSI, in_reg(RAX));
	emit_load(e, R10, at(RSI, offsetof(struct slot, ring)));
	emit_load(e, R8, at(R10, offsetof(struct ring, head)));
	emit_jump(e, b->reserved);

	emit_land(e, failed);
	emit_alu_constant(e, ALU_CMP, in_reg(RAX), NO_ROOM_RING_DOORBELL);
	emit_jump_if(e, IF_BELOW, b->leave);

	size_t lost = emit_jump_ahead_if(e, IF_ABOVE);

	emit_doorbell(b);
	emit_jump(e, b->leave);

	emit_land(e, lost);
	if (b->filtered)
		emit_load(e, RCX, in_frame(FRAME_WANTED));
	else
		emit_constant(e, RCX, b->request->probe_count);
	emit_lock(e);
	emit_add_to_memory(e, at(RAX, 0), RCX);
	set_mark(b, MARK_DROPPED);
	emit_jump(e, b->leave);
}
