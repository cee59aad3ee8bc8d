/* The path of a hit, and taking a thread off it. frame.h has the conventions. */
#include <assert.h>
#include <sys/auxv.h>

#include "jit/aarch64/builder.h"

#define HWCAP_SCALABLE (1UL << 22)
#define HWCAP2_STREAMING (1UL << 23)

/* Until the thread has room in its ring. */
#define KEY X1
#define HEADER X4
#define SLOT X9

#define FAILED X3 /* of the exclusive store that counts a loss */

bool trampoline_sees_thread_pointer(void)
{
	return true;
}

/* Any routine may make a system call, so each is told what that would destroy. */
void emit_routine(struct builder *b, const uint8_t *routine)
{
	uint64_t features = 0;

	if (getauxval(AT_HWCAP) & HWCAP_SCALABLE && !b->request->small_stack)
		features |= 1U << HAS_SCALABLE_VECTORS;
	if (getauxval(AT_HWCAP2) & HWCAP2_STREAMING)
		features |= 1U << HAS_STREAMING_MODE;
	emit_constant(&b->e, FEATURES, features);

	size_t back = emit_ahead(&b->e, OP_ADR | BACK);

	emit_jump(&b->e, b->request->runtime + offset_of_routine(routine));
	emit_land(&b->e, back);
}

void emit_time(struct builder *b)
{
	if (b->request->use_counter)
		emit_read_system(&b->e, X0, SYSTEM_COUNTER);
	else
		emit_routine(b, runtime_read_clock);
	emit_store(&b->e, X0, SP, FRAME_TICKS);
}

void emit_enter(struct builder *b)
{
	struct emitter *e = &b->e;

	emit_add_constant(e, SP, SP, -FRAME_SIZE, ZR);
	set_mark(b, MARK_FRAME);
	for (unsigned int i = 0; i < SAVED_REGISTERS; i += 2)
		emit_store_pair(e, i, i + 1, SP, FRAME_SAVED + (size_t)8 * i);
	set_mark(b, MARK_SAVED);
	emit_read_system(e, X0, SYSTEM_FLAGS);
	emit_store(e, X0, SP, FRAME_FLAGS);
	set_mark(b, MARK_FLAGS);

	emit_constant(e, LINK, b->request->link);
	emit_load(e, HEADER, LINK, LINK_HEADER);
	b->inert[b->inert_count++] = emit_jump_ahead_if_zero(e, HEADER, true);
	emit_load_sized(e, X0, HEADER, REGION_ALIVE, 4, false);
	emit_constant(e, X2, b->request->monitor_pid);
	emit_compare(e, X0, X2);
	b->inert[b->inert_count++] = emit_jump_ahead_if(e, IF_NOT_EQUAL);
}

static size_t emit_skip_if_alone(struct builder *b)
{
	emit_load(&b->e, X0, LINK, LINK_HEADER);
	emit_load_sized(&b->e, X0, X0, REGION_ORDERS_CLOCK, 4, false);
	return emit_jump_ahead_if_zero(&b->e, X0, true);
}

/*
 * The processor may read the counter before an earlier load has its value, and so before another
 * thread has stored that.
 */
static void emit_clock_fence(struct builder *b)
{
	if (!b->request->use_counter)
		return;

	size_t alone = emit_skip_if_alone(b);

	emit_wait_for_loads(&b->e);
	emit_land(&b->e, alone);
}

/* A tick can outlast a handover to another thread, and the reader cannot order equal times. */
static void emit_wait_for_next_tick(struct builder *b)
{
	struct emitter *e = &b->e;

	if (!b->request->use_counter)
		return;

	size_t alone = emit_skip_if_alone(b);

	emit_load(e, X1, SP, FRAME_TICKS);

	uint64_t again = emit_here(e);

	emit_read_system(e, X0, SYSTEM_COUNTER);
	emit_alu(e, ALU_SUB, X0, X0, X1, 0);
	emit_relative(e, OP_CBZ | X0, again);
	emit_land(e, alone);
}

/* The limit was set after an acquiring load of the tail, so the reader is done with this room. */
void emit_reserve(struct builder *b)
{
	struct emitter *e = &b->e;

	if (b->filtered)
		emit_load(e, HEADER, LINK, LINK_HEADER);
	emit_read_system(e, KEY, SYSTEM_THREAD_POINTER);
	emit_not(e, KEY);
	emit_constant(e, X0, KEY_MULTIPLIER);
	emit_multiply(e, X0, X0, KEY, ZR);
	emit_load(e, SLOT, HEADER, REGION_INDEX);
	emit_shift_right(e, X0, X0, SLOT);
	emit_constant(e, X2, ~(uint64_t)INDEX_SHIFT_MASK);
	emit_alu(e, ALU_AND, SLOT, SLOT, X2, 0);
	emit_alu(e, ALU_ADD, SLOT, SLOT, X0, SLOT_SHIFT);
	emit_load_pair(e, X0, RING, SLOT, SLOT_KEY);
	emit_compare(e, X0, KEY);
	b->no_ring = emit_jump_ahead_if(e, IF_NOT_EQUAL);

	emit_load_pair(e, X5, X3, RING, RING_HEAD);
	emit_add_constant(e, X0, X5, (int64_t)b->needed, X2);
	emit_compare(e, X0, X3);
	b->no_room = emit_jump_ahead_if(e, IF_ABOVE);

	/* Whatever the target has done to the control block, the writes stay inside the ring. */
	b->reserved = emit_here(e);
	emit_load_pair(e, RECORD, X3, SLOT, SLOT_DATA);
	emit_alu(e, ALU_AND, X5, X5, X3, 0);
	emit_add_constant(e, X0, X5, (int64_t)b->needed - 8, X2);
	emit_compare(e, X0, X3);
	b->inert[b->inert_count++] = emit_jump_ahead_if(e, IF_ABOVE);
	emit_alu(e, ALU_ADD, RECORD, RECORD, X5, 0);
	emit_store(e, RECORD, SP, FRAME_FIRST);
	emit_clock_fence(b);
}

/* A reader that sees the new head sees the records below it. */
void emit_commit(struct builder *b)
{
	struct emitter *e = &b->e;

	emit_wait_for_next_tick(b);
	emit_load(e, X0, SP, FRAME_FIRST);
	emit_load(e, X1, RING, RING_HEAD);
	emit_alu(e, ALU_SUB, X0, RECORD, X0, 0);
	emit_alu(e, ALU_ADD, X0, X0, X1, 0);
	static_assert(RING_HEAD == 0, "this store takes no offset");
	emit_store_release(e, X0, RING);
}

void emit_restore(struct builder *b)
{
	struct emitter *e = &b->e;

	emit_load(e, X0, SP, FRAME_FLAGS);
	emit_write_system(e, SYSTEM_FLAGS, X0);
	for (unsigned int i = 0; i < SAVED_REGISTERS; i += 2)
		emit_load_pair(e, i, i + 1, SP, FRAME_SAVED + (size_t)8 * i);
	emit_add_constant(e, SP, SP, FRAME_SIZE, ZR);
}

/* Adds the hit's records to the counter that x0 points to. */
static void emit_loss(struct builder *b)
{
	struct emitter *e = &b->e;

	if (b->filtered)
		emit_load(e, X1, SP, FRAME_WANTED);
	else
		emit_constant(e, X1, b->request->probe_count);

	uint64_t again = emit_here(e);

	emit_load_exclusive(e, X2, X0);
	emit_alu(e, ALU_ADD, X2, X2, X1, 0);
	emit_store_exclusive(e, FAILED, X2, X0);
	set_mark(b, MARK_DROPPED);
	emit_relative(e, OP_CBZ | BIT_NOT_ZERO | FAILED, again);
	emit_jump(e, e->runtime_address + b->map->marks[MARK_COMMITTED]);
}

void emit_cold_paths(struct builder *b)
{
	struct emitter *e = &b->e;

	emit_land(e, b->no_ring);
	emit_land(e, b->no_room);
	emit_constant(e, X2, b->needed);
	emit_store(e, X2, SP, FRAME_RECORD);
	emit_routine(b, runtime_find_ring);

	size_t drop = emit_jump_ahead_if_zero(e, X0, false);

	emit_load(e, X5, RING, RING_HEAD);
	emit_jump(e, b->reserved);
	emit_land(e, drop);
	emit_loss(b);
}

/* ---- Taking a thread out ---- */

uint64_t runtime_leave(pid_t tid, struct registers *registers, uint64_t runtime_offset,
		       const struct memory *memory)
{
	uint64_t frame = registers->words[X6];

	if (runtime_offset >= offset_of_routine(runtime_vectors_framed) &&
	    runtime_offset < offset_of_routine(runtime_vectors_end) &&
	    registers->words[FEATURES] & 1U << HAS_SCALABLE_VECTORS) {
		if (runtime_offset >= offset_of_routine(runtime_vectors_saved))
			vectors_load_frame(tid, memory, registers_sp(registers), frame,
					   runtime_offset >=
						   offset_of_routine(runtime_first_faults_saved));
		registers_set_sp(registers, frame);
	}
	return registers->words[BACK] - WORD_SIZE;
}

static bool has_passed(const uint32_t *marks, uint64_t offset, const struct registers *registers)
{
	if (marks[MARK_DROPPED] && offset >= marks[MARK_DROPPED])
		return registers->words[FAILED] == 0;
	return offset >= marks[MARK_COMMITTED] && offset <= marks[MARK_RESTORED];
}

bool trampoline_leave(const struct trampoline_map *map, uint64_t offset,
		      struct registers *registers, const struct memory *memory,
		      struct trampoline_exit *out)
{
	const uint32_t *marks = map->marks;
	uint64_t frame[FRAME_SCRATCH / 8] = {0};
	uint64_t *flags = &registers->words[DWARF_FLAGS];

	*out = (struct trampoline_exit){.passed = has_passed(marks, offset, registers)};
	if (offset < marks[MARK_FRAME] || offset == marks[MARK_RESTORED])
		return true;
	if (offset >= marks[MARK_SAVED]) {
		size_t size = offset < marks[MARK_FLAGS] ? FRAME_FLAGS : sizeof(frame);

		if (!memory->read(memory->context, registers_sp(registers), frame, size))
			return false;
		memcpy(registers->words, frame, SAVED_REGISTERS * sizeof(*frame));
	}
	if (offset >= marks[MARK_FLAGS]) {
		*flags = (*flags & ~FLAGS_NZCV) | (frame[FRAME_FLAGS / 8] & FLAGS_NZCV);
		out->signal_mask = frame[FRAME_TICKS / 8];
	}
	registers_set_sp(registers, registers_sp(registers) + FRAME_SIZE);
	registers->words[WORD_CALL] = UINT64_MAX;
	return true;
}
