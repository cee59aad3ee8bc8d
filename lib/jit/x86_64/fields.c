/* The steps that fetch values, filter and write records. */
#include <asm/hwcap2.h>
#include <sys/auxv.h>

#include "jit/x86_64/builder.h"

bool can_fetch_register(uint16_t number)
{
	return number <= DWARF_XMM15 || number == DWARF_CONDITIONS;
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
	else if (number == DWARF_CONDITIONS)
		emit_flags(b, to);
	else
		emit_load_vector(&b->e, to, (unsigned int)(number - DWARF_XMM0));
}

void emit_number(struct builder *b, uint64_t value)
{
	emit_constant(&b->e, RAX, value);
}

void emit_site_register(struct builder *b, uint16_t number)
{
	emit_register(b, RAX, number);
}

void emit_thread_pointer(struct builder *b)
{
	emit_read_fs_base(&b->e, RAX);
}

void emit_add(struct builder *b, uint64_t amount)
{
	if (!fits_32((int64_t)amount)) {
		emit_constant(&b->e, RCX, amount);
		emit_alu(&b->e, ALU_ADD, RAX, in_reg(RCX));
	} else if (amount) {
		emit_alu_constant(&b->e, ALU_ADD, in_reg(RAX), (int32_t)amount);
	}
}

void emit_extend(struct builder *b, size_t size, bool is_signed)
{
	emit_load_sized(&b->e, RAX, in_reg(RAX), size, is_signed);
}

void emit_load_at_last(struct builder *b, size_t size, bool is_signed)
{
	emit_load_sized(&b->e, RAX, at(RAX, 0), size, is_signed);
}

/*
 * This is page_is_known(). An entry has its span's address, and a bit for each page in its low
 * half.
 */
void emit_branch_if_unknown_page(struct builder *b, size_t size, jump_label label)
{
	struct emitter *e = &b->e;

	static_assert(32 - KNOWN_PAGES_BITS - KNOWN_SPAN_SHIFT == 3 &&
			      KNOWN_MIX_SHIFT - KNOWN_PAGE_SHIFT == 3,
		      "the position is at the top of 32 bits");
	emit_load(e, RCX, in_reg(RAX));
	emit_shift(e, SHIFT_RIGHT, RCX, KNOWN_PAGE_SHIFT);
	emit_multiply_u32(e, RSI, RAX, 1 << 3);
	emit_alu(e, ALU_XOR, RSI, in_reg(RCX));
	emit_shift_u32(e, SHIFT_RIGHT, RSI, 32 - KNOWN_PAGES_BITS);
	emit_constant(e, RDI, b->request->link);
	emit_load(e, RSI, at_index(RDI, RSI, 3, LINK_KNOWN_PAGES));
	emit_test_bit_of_16(e, RSI, RCX);
	label_take(b, label, emit_jump_ahead_if(e, IF_ABOVE_OR_EQUAL));
	if (size > 1) {
		emit_test_al(e, (uint8_t)(size - 1));
		label_take(b, label, emit_jump_ahead_if(e, IF_NOT_EQUAL));
	}
	emit_alu(e, ALU_XOR, RSI, in_reg(RAX));
	emit_alu_constant(e, ALU_CMP, in_reg(RSI), 1 << KNOWN_SPAN_SHIFT);
	label_take(b, label, emit_jump_ahead_if(e, IF_ABOVE_OR_EQUAL));
}

void emit_limit(struct builder *b, uint64_t most)
{
	emit_constant(&b->e, RCX, most);
	emit_alu(&b->e, ALU_CMP, RAX, in_reg(RCX));
	emit_load_if(&b->e, IF_ABOVE, RAX, RCX);
}

/* Divides %rax by %rcx. The least integer over -1 would trap, so -A is divided by 1 instead. */
static void emit_division(struct emitter *e, bool is_signed)
{
	if (is_signed) {
		emit_alu_constant(e, ALU_CMP, in_reg(RCX), -1);

		size_t usual = emit_jump_ahead_if(e, IF_NOT_EQUAL);

		emit_multiply(e, RAX, RCX);
		emit_constant(e, RCX, 1);
		emit_land(e, usual);
	}
	emit_divide(e, RCX, is_signed);
}

void emit_operator(struct builder *b, enum ir_operator how, bool is_signed)
{
	static const enum alu plain[] = {[IR_ADD] = ALU_ADD,
					 [IR_SUBTRACT] = ALU_SUB,
					 [IR_AND] = ALU_AND,
					 [IR_OR] = ALU_OR,
					 [IR_XOR] = ALU_XOR};
	struct emitter *e = &b->e;

	emit_load(e, RCX, in_reg(RAX));
	emit_load(e, RAX, in_reg(RDX));
	if (how == IR_MULTIPLY)
		emit_multiply(e, RAX, RCX);
	else if (how == IR_DIVIDE || how == IR_REMAINDER)
		emit_division(e, is_signed);
	else if (how == IR_SHIFT_LEFT)
		emit_shift_by_cl(e, SHIFT_LEFT, RAX);
	else if (how == IR_SHIFT_RIGHT)
		emit_shift_by_cl(e, is_signed ? SHIFT_RIGHT_SIGNED : SHIFT_RIGHT, RAX);
	else
		emit_alu(e, plain[how], RAX, in_reg(RCX));
	if (how == IR_REMAINDER)
		emit_load(e, RAX, in_reg(RDX));
}

void emit_hold(struct builder *b)
{
	emit_load(&b->e, RDX, in_reg(RAX));
}

void emit_hold_constant(struct builder *b, uint64_t value)
{
	emit_constant(&b->e, RDX, value);
}

size_t offset_of_slot(size_t slot)
{
	return FRAME_SLOTS + sizeof(uint64_t) * slot;
}

void emit_put_in_slot(struct builder *b, size_t slot, bool held)
{
	emit_store(&b->e, in_frame(offset_of_slot(slot)), held ? RDX : RAX);
}

void emit_hold_from_slot(struct builder *b, size_t slot)
{
	emit_load(&b->e, RDX, in_frame(offset_of_slot(slot)));
}

size_t emit_skip_if_zero(struct builder *b, bool is_zero)
{
	emit_alu_constant(&b->e, ALU_CMP, in_reg(RAX), 0);
	return emit_jump_ahead_if(&b->e, is_zero ? IF_EQUAL : IF_NOT_EQUAL);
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

void emit_mark(struct builder *b, unsigned int mark)
{
	emit_set_bit(&b->e, in_frame(FRAME_DROPPED), mark);
}

void emit_drop(struct builder *b, unsigned int number)
{
	emit_mark(b, number);
	emit_alu_constant(&b->e, ALU_SUB, in_frame(FRAME_WANTED), 1);
}

size_t emit_skip_if_marked(struct builder *b, unsigned int mark)
{
	emit_test_bit(&b->e, in_frame(FRAME_DROPPED), mark);
	return emit_jump_ahead_if(&b->e, IF_BELOW);
}

size_t emit_skip_if_all_dropped(struct builder *b)
{
	emit_alu_constant(&b->e, ALU_CMP, in_frame(FRAME_WANTED), 0);
	return emit_jump_ahead_if(&b->e, IF_EQUAL);
}

/* ---- Records ---- */

void emit_record_start(struct builder *b, uint32_t id, uint32_t size, size_t fault_words,
		       bool is_fixed)
{
	struct emitter *e = &b->e;

	emit_constant(e, RAX, (uint64_t)size << 32 | id);
	emit_store(e, at(R8, 0), RAX);
	emit_load(e, RAX, in_frame(FRAME_TICKS));
	emit_store(e, at(R8, offsetof(struct record, ticks)), RAX);
	if (!is_fixed || fault_words)
		emit_store(e, in_frame(FRAME_RECORD), R8);
	for (size_t i = 0; i < fault_words; i++)
		emit_store_constant(e, at(R8, (int32_t)(RECORD_SIZE + 8 * i)), 0);
	emit_alu_constant(e, ALU_ADD, in_reg(R8), (int32_t)(RECORD_SIZE + 8 * fault_words));
}

void emit_word(struct builder *b)
{
	emit_store(&b->e, at(R8, 0), RAX);
	emit_alu_constant(&b->e, ALU_ADD, in_reg(R8), 8);
}

void emit_set_fault(struct builder *b, unsigned int bit)
{
	emit_load(&b->e, RCX, in_frame(FRAME_RECORD));
	emit_constant(&b->e, RAX, UINT64_C(8) << 8 * offsetof(struct record, size));
	emit_add_to_memory(&b->e, at(RCX, 0), RAX);
	emit_set_bit(&b->e, at(RCX, (int32_t)(RECORD_SIZE + bit / 64 * 8)), bit % 64);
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
