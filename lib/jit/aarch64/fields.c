/* The steps that fetch values, filter and write records. */
#include "jit/aarch64/builder.h"

#define LAST X0
#define HELD X1

bool can_fetch_register(uint16_t number)
{
	return number <= DWARF_FLAGS || (number >= DWARF_V0 && number <= DWARF_V31);
}

bool can_read_thread_pointer(void)
{
	return true;
}

/* Loads the value that a register had at the site. */
static void emit_register(struct builder *b, enum reg to, uint16_t number)
{
	if (number < SAVED_REGISTERS)
		emit_load(&b->e, to, SP, FRAME_SAVED + (size_t)8 * number);
	else if (number < DWARF_SP)
		emit_move(&b->e, to, number);
	else if (number == DWARF_SP)
		emit_add_constant(&b->e, to, SP, b->map->frame_size, ZR);
	else if (number == DWARF_PC)
		emit_constant(&b->e, to, b->request->site);
	else if (number == DWARF_FLAGS)
		emit_load(&b->e, to, SP, FRAME_FLAGS);
	else
		emit_from_vector(&b->e, to, (unsigned int)(number - DWARF_V0));
}

static void emit_start_value(struct builder *b, const struct fetch *fetch)
{
	uint64_t offset =
		(uint64_t)fetch->offset + (fetch->add_load_bias ? b->request->load_bias : 0);

	if (fetch->base == FETCH_NO_REGISTER) {
		emit_constant(&b->e, LAST, offset);
	} else {
		emit_register(b, LAST, fetch->base);
		emit_add_constant(&b->e, LAST, LAST, (int64_t)offset, X2);
	}
	if (fetch->index != FETCH_NO_REGISTER) {
		emit_register(b, X2, fetch->index);
		emit_alu(&b->e, ALU_ADD, LAST, LAST, X2,
			 (unsigned int)__builtin_ctz(fetch->scale | 128U));
	}
	if (fetch->add_thread_pointer) {
		emit_read_system(&b->e, X2, SYSTEM_THREAD_POINTER);
		emit_alu(&b->e, ALU_ADD, LAST, LAST, X2, 0);
	}
}

void emit_fetch(struct builder *b, const struct fetch *fetch)
{
	emit_start_value(b, fetch);
	for (size_t i = 0; i < fetch->step_count; i++) {
		const struct fetch_step *step = &fetch->steps[i];
		unsigned int shift = (unsigned int)step->amount & 63;

		switch (step->op) {
		case FETCH_ADD:
			emit_add_constant(&b->e, LAST, LAST, step->amount, X2);
			break;
		case FETCH_LOAD:
			if (!loads_from_stack_top(fetch, i)) {
				emit_argument(b, step->size - 1U);
				emit_routine_or_fault(b, runtime_at_check_load);
			}
			emit_load_sized(&b->e, LAST, LAST, 0, step->size, step->is_signed);
			break;
		case FETCH_NARROW:
			emit_extract(&b->e, LAST, LAST, 0, 8U * step->size, step->is_signed);
			break;
		case FETCH_SHIFT_RIGHT:
			emit_extract(&b->e, LAST, LAST, shift, 64 - shift, false);
			break;
		}
	}
}

void emit_hold(struct builder *b)
{
	emit_move(&b->e, HELD, LAST);
}

void emit_hold_constant(struct builder *b, uint64_t value)
{
	emit_constant(&b->e, HELD, value);
}

void emit_hold_lesser(struct builder *b)
{
	emit_compare(&b->e, LAST, HELD);
	emit_move_if(&b->e, IF_BELOW, HELD, LAST);
}

size_t emit_skip_if_negative(struct builder *b, bool held)
{
	return emit_jump_ahead_if_bit(&b->e, held ? HELD : LAST, 63);
}

size_t emit_skip_if_order(struct builder *b, unsigned int orders, bool is_signed)
{
	static const enum condition conditions[][2] = {
		[ORDER_EQUAL] = {IF_EQUAL, IF_EQUAL},
		[ORDER_LESS] = {IF_BELOW, IF_LESS},
		[ORDER_GREATER] = {IF_ABOVE, IF_GREATER},
	};
	/* A set of two orders is tested as the opposite of the third. */
	bool is_opposite = orders & (orders - 1);
	unsigned int order =
		is_opposite ? orders ^ (ORDER_LESS | ORDER_EQUAL | ORDER_GREATER) : orders;

	emit_compare(&b->e, HELD, LAST);
	return emit_jump_ahead_if(&b->e, conditions[order][is_signed] ^ is_opposite);
}

/* ---- Filters ---- */

static void emit_set_bit(struct builder *b, enum reg base, size_t offset, unsigned int bit)
{
	emit_load(&b->e, X3, base, offset);
	emit_constant(&b->e, X4, UINT64_C(1) << bit);
	emit_alu(&b->e, ALU_OR, X3, X3, X4, 0);
	emit_store(&b->e, X3, base, offset);
}

void emit_want_all(struct builder *b)
{
	emit_constant(&b->e, X2, b->request->probe_count);
	emit_store_pair(&b->e, ZR, X2, SP, FRAME_DROPPED);
}

void emit_drop(struct builder *b, unsigned int number)
{
	emit_set_bit(b, SP, FRAME_DROPPED, number);
	emit_load(&b->e, X2, SP, FRAME_WANTED);
	emit_add_constant(&b->e, X2, X2, -1, ZR);
	emit_store(&b->e, X2, SP, FRAME_WANTED);
}

size_t emit_skip_if_dropped(struct builder *b, unsigned int number)
{
	emit_load(&b->e, X2, SP, FRAME_DROPPED);
	return emit_jump_ahead_if_bit(&b->e, X2, number);
}

size_t emit_skip_if_all_dropped(struct builder *b)
{
	emit_load(&b->e, X2, SP, FRAME_WANTED);
	return emit_jump_ahead_if_zero(&b->e, X2, true);
}

/* ---- Records ---- */

void emit_record_start(struct builder *b, uint32_t id, uint32_t size, bool has_faults,
		       bool is_fixed)
{
	struct emitter *e = &b->e;

	emit_constant(e, X0, (uint64_t)size << 32 | id);
	emit_load(e, X1, SP, FRAME_TICKS);
	emit_store_pair(e, X0, X1, RECORD, 0);
	if (!is_fixed)
		emit_store(e, RECORD, SP, FRAME_RECORD);
	if (has_faults)
		emit_store(e, ZR, RECORD, RECORD_SIZE);
	emit_add_constant(e, RECORD, RECORD, RECORD_SIZE + (has_faults ? 8 : 0), ZR);
}

void emit_word(struct builder *b)
{
	emit_store_and_step(&b->e, LAST, RECORD, 8);
}

void emit_set_fault(struct builder *b, unsigned int bit)
{
	emit_load(&b->e, X2, SP, FRAME_RECORD);
	emit_set_bit(b, X2, RECORD_SIZE, bit);
}

void emit_registers(struct builder *b, uint16_t count)
{
	for (uint16_t number = 0; number < count; number++) {
		emit_register(b, LAST, number);
		emit_word(b);
	}
}

void emit_record_end(struct builder *b)
{
	emit_load(&b->e, X2, SP, FRAME_RECORD);
	emit_alu(&b->e, ALU_SUB, X0, RECORD, X2, 0);
	emit_store_sized(&b->e, X0, X2, offsetof(struct record, size), 4);
}
