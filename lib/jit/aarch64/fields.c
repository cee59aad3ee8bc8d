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

void emit_number(struct builder *b, uint64_t value)
{
	emit_constant(&b->e, LAST, value);
}

void emit_site_register(struct builder *b, uint16_t number)
{
	emit_register(b, LAST, number);
}

void emit_thread_pointer(struct builder *b)
{
	emit_read_system(&b->e, LAST, SYSTEM_THREAD_POINTER);
}

void emit_add(struct builder *b, uint64_t amount)
{
	emit_add_constant(&b->e, LAST, LAST, (int64_t)amount, X2);
}

void emit_extend(struct builder *b, size_t size, bool is_signed)
{
	emit_extract(&b->e, LAST, LAST, 0, 8 * (unsigned int)size, is_signed);
}

void emit_load_at_last(struct builder *b, size_t size, bool is_signed)
{
	emit_load_sized(&b->e, LAST, LAST, 0, size, is_signed);
}

/*
 * This is page_is_known(). An entry has its span's address, and a bit for each page in its low
 * half.
 */
void emit_branch_if_unknown_page(struct builder *b, size_t size, jump_label label)
{
	const unsigned int untagged_bits = 56;
	struct emitter *e = &b->e;

	emit_extract(e, X7, LAST, 0, untagged_bits, false);
	emit_extract(e, X3, X7, KNOWN_MIX_SHIFT, 64 - KNOWN_MIX_SHIFT, false);
	emit_alu(e, ALU_XOR, X3, X3, X7, 0);
	emit_extract(e, X3, X3, KNOWN_SPAN_SHIFT, KNOWN_PAGES_BITS, false);
	emit_alu(e, ALU_ADD, X3, LINK, X3, 3);
	emit_load(e, X6, X3, LINK_KNOWN_PAGES);
	emit_extract(e, X3, X7, KNOWN_PAGE_SHIFT, KNOWN_SPAN_SHIFT - KNOWN_PAGE_SHIFT, false);
	emit_binary(e, BINARY_SHIFT_RIGHT, X3, X6, X3);
	emit_not(e, X3);
	emit_extract(e, X3, X3, 0, 1, false);
	emit_alu(e, ALU_XOR, X6, X6, X7, 0);
	emit_extract(e, X6, X6, KNOWN_SPAN_SHIFT, 64 - KNOWN_SPAN_SHIFT, false);
	emit_alu(e, ALU_OR, X3, X3, X6, 0);
	if (size > 1)
		emit_alu(e, ALU_OR, X3, X3, LAST, 64 - (unsigned int)__builtin_ctzl(size));
	label_take(b, label, emit_jump_ahead_if_zero(e, X3, false));
}

void emit_limit(struct builder *b, uint64_t most)
{
	emit_constant(&b->e, X2, most);
	emit_compare(&b->e, LAST, X2);
	emit_move_if(&b->e, IF_ABOVE, LAST, X2);
}

void emit_operator(struct builder *b, enum ir_operator how, bool is_signed)
{
	static const enum alu plain[] = {[IR_ADD] = ALU_ADD,
					 [IR_SUBTRACT] = ALU_SUB,
					 [IR_AND] = ALU_AND,
					 [IR_OR] = ALU_OR,
					 [IR_XOR] = ALU_XOR};
	enum binary division = is_signed ? BINARY_DIVIDE_SIGNED : BINARY_DIVIDE;
	struct emitter *e = &b->e;

	if (how == IR_MULTIPLY) {
		emit_multiply(e, LAST, HELD, LAST, ZR);
	} else if (how == IR_DIVIDE) {
		emit_binary(e, division, LAST, HELD, LAST);
	} else if (how == IR_REMAINDER) {
		emit_binary(e, division, X2, HELD, LAST);
		emit_multiply(e, X2, X2, LAST, ZR);
		emit_alu(e, ALU_SUB, LAST, HELD, X2, 0);
	} else if (how == IR_SHIFT_LEFT) {
		emit_binary(e, BINARY_SHIFT_LEFT, LAST, HELD, LAST);
	} else if (how == IR_SHIFT_RIGHT) {
		emit_binary(e, is_signed ? BINARY_SHIFT_RIGHT_SIGNED : BINARY_SHIFT_RIGHT, LAST,
			    HELD, LAST);
	} else {
		emit_alu(e, plain[how], LAST, HELD, LAST, 0);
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

size_t offset_of_slot(size_t slot)
{
	return FRAME_SLOTS + sizeof(uint64_t) * slot;
}

void emit_put_in_slot(struct builder *b, size_t slot, bool held)
{
	emit_store(&b->e, held ? HELD : LAST, SP, offset_of_slot(slot));
}

void emit_hold_from_slot(struct builder *b, size_t slot)
{
	emit_load(&b->e, HELD, SP, offset_of_slot(slot));
}

size_t emit_skip_if_zero(struct builder *b, bool is_zero)
{
	return emit_jump_ahead_if_zero(&b->e, LAST, is_zero);
}

/* A test of one bit would not reach past a long program. */
size_t emit_skip_if_negative(struct builder *b, bool held)
{
	emit_compare(&b->e, held ? HELD : LAST, ZR);
	return emit_jump_ahead_if(&b->e, IF_NEGATIVE);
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

void emit_mark(struct builder *b, unsigned int mark)
{
	emit_set_bit(b, SP, FRAME_DROPPED, mark);
}

void emit_drop(struct builder *b, unsigned int number)
{
	emit_mark(b, number);
	emit_load(&b->e, X2, SP, FRAME_WANTED);
	emit_add_constant(&b->e, X2, X2, -1, ZR);
	emit_store(&b->e, X2, SP, FRAME_WANTED);
}

size_t emit_skip_if_marked(struct builder *b, unsigned int mark)
{
	emit_load(&b->e, X2, SP, FRAME_DROPPED);
	emit_extract(&b->e, X2, X2, mark, 1, false);
	return emit_jump_ahead_if_zero(&b->e, X2, false);
}

size_t emit_skip_if_all_dropped(struct builder *b)
{
	emit_load(&b->e, X2, SP, FRAME_WANTED);
	return emit_jump_ahead_if_zero(&b->e, X2, true);
}

/* ---- Records ---- */

void emit_record_start(struct builder *b, uint32_t id, uint32_t size, size_t fault_words,
		       bool is_fixed)
{
	struct emitter *e = &b->e;

	emit_constant(e, X0, (uint64_t)size << 32 | id);
	emit_load(e, X1, SP, FRAME_TICKS);
	emit_store_pair(e, X0, X1, RECORD, 0);
	if (!is_fixed || fault_words)
		emit_store(e, RECORD, SP, FRAME_RECORD);
	for (size_t i = 0; i < fault_words; i++)
		emit_store(e, ZR, RECORD, RECORD_SIZE + 8 * i);
	emit_add_constant(e, RECORD, RECORD, (int64_t)(RECORD_SIZE + 8 * fault_words), ZR);
}

void emit_word(struct builder *b)
{
	emit_store_and_step(&b->e, LAST, RECORD, 8);
}

void emit_set_fault(struct builder *b, unsigned int bit)
{
	emit_load(&b->e, X2, SP, FRAME_RECORD);
	emit_load_sized(&b->e, X0, X2, offsetof(struct record, size), 4, false);
	emit_add_constant(&b->e, X0, X0, 8, ZR);
	emit_store_sized(&b->e, X0, X2, offsetof(struct record, size), 4);
	emit_set_bit(b, X2, RECORD_SIZE + bit / 64 * 8, bit % 64);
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
