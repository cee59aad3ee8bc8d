/* The path of a hit. */
#include <assert.h>

#include "jit/aarch64/builder.h"

/* These registers have these jobs until the thread has room in its ring. */
#define KEY X1
#define HEADER X4
#define SLOT X9

void emit_time(struct builder *b)
{
	if (b->request->use_counter)
		emit_read_system(&b->e, X0, SYSTEM_COUNTER);
	else
		emit_routine(b, runtime_at_read_clock);
	emit_store(&b->e, X0, SP, FRAME_TICKS);
}

static_assert(FRAME_SIZE - NOTE_DEPTH > FRAME_FLAGS, "the note leaves the saved registers alone");

void emit_seal_time(struct builder *b, uint64_t seal)
{
	size_t note = b->map->frame_size - (size_t)NOTE_DEPTH;

	emit_constant(&b->e, X0, seal);
	emit_load(&b->e, X1, SP, FRAME_TICKS);
	emit_alu(&b->e, ALU_ADD, X0, X0, X1, 0);
	emit_store(&b->e, X1, SP, note + 8);
	emit_store(&b->e, X0, SP, note);
}

void emit_skips_if_dead(struct builder *b, size_t skips[SKIPS_IF_DEAD])
{
	struct emitter *e = &b->e;

	emit_constant(e, LINK, b->request->link);
	emit_load(e, HEADER, LINK, LINK_HEADER);
	skips[0] = emit_jump_ahead_if_zero(e, HEADER, true);
	emit_load_sized(e, X0, HEADER, offsetof(struct region_header, alive), 4, false);
	emit_constant(e, X2, b->request->monitor_pid);
	emit_compare(e, X0, X2);
	skips[1] = emit_jump_ahead_if(e, IF_NOT_EQUAL);
}

void emit_enter(struct builder *b)
{
	struct emitter *e = &b->e;

	b->map->frame_size = (uint16_t)(bytes_of_slots(b->slot_count) +
					(b->request->tight_frame ? TIGHT_FRAME_SIZE : FRAME_SIZE));
	emit_add_constant(e, SP, SP, -b->map->frame_size, ZR);
	set_mark(b, MARK_FRAME);
	for (unsigned int i = 0; i < SAVED_REGISTERS; i += 2)
		emit_store_pair(e, i, i + 1, SP, FRAME_SAVED + (size_t)8 * i);
	set_mark(b, MARK_SAVED);
	emit_read_system(e, X0, SYSTEM_FLAGS);
	emit_store(e, X0, SP, FRAME_FLAGS);
	set_mark(b, MARK_FLAGS);
	emit_skips_if_dead(b, b->inert);
	b->inert_count = SKIPS_IF_DEAD;
}

size_t emit_skip_if_muted(struct builder *b, uint32_t mute)
{
	emit_load_sized(&b->e, X0, LINK, mute, 4, false);
	return emit_jump_ahead_if_zero(&b->e, X0, false);
}

static size_t emit_skip_if_alone(struct builder *b)
{
	emit_load(&b->e, X0, LINK, LINK_HEADER);
	emit_load_sized(&b->e, X0, X0, offsetof(struct region_header, orders_clock), 4, false);
	return emit_jump_ahead_if_zero(&b->e, X0, true);
}

/*
 * The processor may read the counter before an earlier load has its value, so a hit could be
 * stamped before the store in another thread that caused it.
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
	emit_load(e, SLOT, HEADER, offsetof(struct region_header, index));
	emit_binary(e, BINARY_SHIFT_RIGHT, X0, X0, SLOT);
	emit_constant(e, X2, ~(uint64_t)TABLE_SHIFT_MASK);
	emit_alu(e, ALU_AND, SLOT, SLOT, X2, 0);
	emit_alu(e, ALU_ADD, SLOT, SLOT, X0, (unsigned int)__builtin_ctz(sizeof(struct slot)));
	emit_load_pair(e, X0, RING, SLOT, offsetof(struct slot, key));
	emit_compare(e, X0, KEY);
	b->no_ring = emit_jump_ahead_if(e, IF_NOT_EQUAL);

	emit_load_pair(e, X5, X3, RING, offsetof(struct ring, head));
	emit_add_constant(e, X0, X5, (int64_t)b->needed, X2);
	emit_compare(e, X0, X3);
	b->no_room = emit_jump_ahead_if(e, IF_ABOVE);

	/* Whatever the target has done to the control block, the writes stay inside the ring. */
	b->reserved = emit_here(e);
	emit_load_pair(e, RECORD, X3, SLOT, offsetof(struct slot, data));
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
	emit_load(e, X1, RING, offsetof(struct ring, head));
	emit_alu(e, ALU_SUB, X0, RECORD, X0, 0);
	emit_alu(e, ALU_ADD, X0, X0, X1, 0);
	static_assert(offsetof(struct ring, head) == 0, "this store takes no offset");
	emit_store_release(e, X0, RING);
}

void emit_restore(struct builder *b)
{
	struct emitter *e = &b->e;

	emit_load(e, X0, SP, FRAME_FLAGS);
	emit_write_system(e, SYSTEM_FLAGS, X0);
	for (unsigned int i = 0; i < SAVED_REGISTERS; i += 2)
		emit_load_pair(e, i, i + 1, SP, FRAME_SAVED + (size_t)8 * i);
	emit_add_constant(e, SP, SP, b->map->frame_size, ZR);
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
	emit_jump(e, b->leave);
}

void emit_cold_paths(struct builder *b)
{
	struct emitter *e = &b->e;

	emit_land(e, b->no_ring);
	emit_land(e, b->no_room);
	emit_move(e, X0, KEY);
	emit_argument(b, b->needed);
	emit_routine(b, runtime_at_find_ring);

	size_t failed = emit_skip_if_routine(b, false);

	emit_move(e, SLOT, X0);
	emit_load(e, RING, SLOT, offsetof(struct slot, ring));
	emit_load(e, X5, RING, offsetof(struct ring, head));
	emit_jump(e, b->reserved);

	emit_land(e, failed);
	emit_constant(e, X2, NO_ROOM_RING_DOORBELL);
	emit_compare(e, X0, X2);
	emit_relative(e, OP_B_IF | IF_BELOW, b->leave);

	size_t lost = emit_jump_ahead_if(e, IF_ABOVE);

	emit_doorbell(b);
	emit_jump(e, b->leave);

	emit_land(e, lost);
	emit_loss(b);
}
