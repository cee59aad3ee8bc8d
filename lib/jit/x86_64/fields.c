/* The steps that fetch values, filter and write records. */
#include <asm/hwcap2.h>
#include <sys/auxv.h>

#include "jit/x86_64/builder.h"

bool can_fetch_register(uint16_t number)
{
	return number <= DWARF_XMM15;
}

bool can_read_thread_pointer(void)
{
	return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
}

/* Loads the arithmetic flags from where they were saved, and changes %rcx too. */
static void emit_flags(struct builder *b, enum reg to)
{
	emit_load_sized(&b->e, to, in_frame(FRAME_FLAGS + 1), 1, false);
	emit_load_sized(&b->e, RCX, in_frame(FRAME_FLAGS), 1, false);
	emit_shift(&b->e, SHIFT_LEFT, RCX, (unsigned int)__builtin_ctz(FLAG_OVERFLOW));
	emit_alu(&b->e, ALU_OR, to, in_reg(RCX));
}

/* Loads the value that a register had at the site. */
static void emit_register(struct builder *b, enum reg to, uint16_t number)
{
	enum reg reg = reg_of_dwarf(number);

	for (size_t i = 0; i < ARRAY_SIZE(saved_regs); i++) {
		if (saved_regs[i] == reg) {
			emit_load(&b->e, to, in_frame(FRAME_SAVED + 8 * i));
			return;
		}
	}
	if (reg == RSP)
		emit_lea(&b->e, to, in_frame(b->map->frame_size));
	else if (reg != NO_REG)
		emit_load(&b->e, to, in_reg(reg));
	else if (number == DWARF_RIP)
		emit_constant(&b->e, to, b->request->site);
	else if (number == DWARF_RFLAGS)
		emit_flags(b, to);
	else
		emit_load_vector(&b->e, to, (unsigned int)(number - DWARF_XMM0));
}

static void emit_add(struct builder *b, uint64_t amount)
{
	if (!fits_32((int64_t)amount)) {
		emit_constant(&b->e, RCX, amount);
		emit_alu(&b->e, ALU_ADD, RAX, in_reg(RCX));
	} else if (amount) {
		emit_alu_constant(&b->e, ALU_ADD, in_reg(RAX), (int32_t)amount);
	}
}

static void emit_start_value(struct builder *b, const struct fetch *fetch)
{
	uint64_t offset =
		(uint64_t)fetch->offset + (fetch->add_load_bias ? b->request->load_bias : 0);

	if (fetch->base == FETCH_NO_REGISTER) {
		emit_constant(&b->e, RAX, offset);
	} else {
		emit_register(b, RAX, fetch->base);
		emit_add(b, offset);
	}
	if (fetch->index != FETCH_NO_REGISTER) {
		emit_register(b, RCX, fetch->index);
		emit_lea(&b->e, RAX,
			 at_index(RAX, RCX, (uint8_t)__builtin_ctz(fetch->scale | 8U), 0));
	}
	if (fetch->add_thread_pointer) {
		emit_read_fs_base(&b->e, RCX);
		emit_alu(&b->e, ALU_ADD, RAX, in_reg(RCX));
	}
}

void emit_fetch(struct builder *b, const struct fetch *fetch)
{
	emit_start_value(b, fetch);
	for (size_t i = 0; i < fetch->step_count; i++) {
		const struct fetch_step *step = &fetch->steps[i];

		switch (step->op) {
		case FETCH_ADD:
			emit_add(b, (uint64_t)step->amount);
			break;
		case FETCH_LOAD:
			if (!loads_from_stack_top(fetch, i)) {
				emit_argument(b, step->size - 1U);
				emit_routine_or_fault(b, runtime_at_check_load);
			}
			emit_load_sized(&b->e, RAX, at(RAX, 0), step->size, step->is_signed);
			break;
		case FETCH_NARROW:
			emit_load_sized(&b->e, RAX, in_reg(RAX), step->size, step->is_signed);
			break;
		case FETCH_SHIFT_RIGHT:
			emit_shift(&b->e, SHIFT_RIGHT, RAX, (unsigned int)step->amount & 63);
			break;
		}
	}
}

void emit_hold(struct builder *b)
{
	emit_load(&b->e, RDX, in_reg(RAX));
}

void emit_hold_constant(struct builder *b, uint64_t value)
{
	emit_constant(&b->e, RDX, value);
}

void emit_hold_lesser(struct builder *b)
{
	emit_alu(&b->e, ALU_CMP, RAX, in_reg(RDX));
	emit_load_if(&b->e, IF_BELOW, RDX, RAX);
}

size_t emit_skip_if_negative(struct builder *b, bool held)
{
	emit_alu_constant(&b->e, ALU_CMP, in_reg(held ? RDX : RAX), 0);
	return emit_jump_ahead_if(&b->e, IF_NEGATIVE);
}

size_t emit_skip_if_order(struct builder *b, unsigned int orders, bool is_signed)
{
	static const enum condition conditions[][2] = {
		[ORDER_LESS] = {IF_BELOW, IF_LESS},
		[ORDER_LESS | ORDER_EQUAL] = {IF_BELOW_OR_EQUAL, IF_LESS_OR_EQUAL},
		[ORDER_GREATER] = {IF_ABOVE, IF_GREATER},
		[ORDER_GREATER | ORDER_EQUAL] = {IF_ABOVE_OR_EQUAL, IF_GREATER_OR_EQUAL},
		[ORDER_EQUAL] = {IF_EQUAL, IF_EQUAL},
		[ORDER_LESS | ORDER_GREATER] = {IF_NOT_EQUAL, IF_NOT_EQUAL},
	};

	emit_alu(&b->e, ALU_CMP, RDX, in_reg(RAX));
	return emit_jump_ahead_if(&b->e, conditions[orders][is_signed]);
}

/* ---- Filters ---- */

void emit_want_all(struct builder *b)
{
	emit_store_constant(&b->e, in_frame(FRAME_DROPPED), 0);
	emit_store_constant(&b->e, in_frame(FRAME_WANTED), (int32_t)b->request->probe_count);
}

void emit_drop(struct builder *b, unsigned int number)
{
	emit_set_bit(&b->e, in_frame(FRAME_DROPPED), number);
	emit_alu_constant(&b->e, ALU_SUB, in_frame(FRAME_WANTED), 1);
}

size_t emit_skip_if_dropped(struct builder *b, unsigned int number)
{
	emit_test_bit(&b->e, in_frame(FRAME_DROPPED), number);
	return emit_jump_ahead_if(&b->e, IF_BELOW);
}

size_t emit_skip_if_all_dropped(struct builder *b)
{
	emit_alu_constant(&b->e, ALU_CMP, in_frame(FRAME_WANTED), 0);
	return emit_jump_ahead_if(&b->e, IF_EQUAL);
}

/* ---- Records ---- */

void emit_record_start(struct builder *b, uint32_t id, uint32_t size, bool has_faults,
		       bool is_fixed)
{
	struct emitter *e = &b->e;

	emit_constant(e, RAX, (uint64_t)size << 32 | id);
	emit_store(e, at(R8, 0), RAX);
	emit_load(e, RAX, in_frame(FRAME_TICKS));
	emit_store(e, at(R8, offsetof(struct record, ticks)), RAX);
	if (!is_fixed)
		emit_store(e, in_frame(FRAME_RECORD), R8);
	if (has_faults)
		emit_store_constant(e, at(R8, RECORD_SIZE), 0);
	emit_alu_constant(e, ALU_ADD, in_reg(R8), RECORD_SIZE + (has_faults ? 8 : 0));
}

void emit_word(struct builder *b)
{
	emit_store(&b->e, at(R8, 0), RAX);
	emit_alu_constant(&b->e, ALU_ADD, in_reg(R8), 8);
}

void emit_set_fault(struct builder *b, unsigned int bit)
{
	emit_load(&b->e, RCX, in_frame(FRAME_RECORD));
	emit_set_bit(&b->e, at(RCX, RECORD_SIZE), bit);
}

void emit_registers(struct builder *b, uint16_t count)
{
	for (uint16_t number = 0; number < count; number++) {
		emit_register(b, RAX, number);
		emit_store(&b->e, at(R8, 8 * number), RAX);
	}
	emit_alu_constant(&b->e, ALU_ADD, in_reg(R8), 8 * count);
}

void emit_record_end(struct builder *b)
{
	emit_load(&b->e, RCX, in_frame(FRAME_RECORD));
	emit_load(&b->e, RAX, in_reg(R8));
	emit_alu(&b->e, ALU_SUB, RAX, in_reg(RCX));
	emit_store_u32(&b->e, at(RCX, offsetof(struct record, size)), RAX);
}
