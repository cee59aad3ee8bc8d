#include "arch/aarch64/emit.h"

#define WIDE (1U << 31)

static void emit_operation(struct emitter *e, uint32_t word, unsigned int rt, unsigned int rn,
			   unsigned int rm)
{
	emit_u32(e, word | rm << 16 | rn << 5 | rt);
}

void emit_constant(struct emitter *e, enum reg to, uint64_t value)
{
	const uint32_t movz = 0xd2800000, movk = 0xf2800000;
	uint32_t word = movz;

	for (unsigned int part = 0; part < 4; part++) {
		uint32_t half = (uint16_t)(value >> 16 * part);

		if (half || (!value && part == 0)) {
			emit_u32(e, word | part << 21 | half << 5 | to);
			word = movk;
		}
	}
}

void emit_alu(struct emitter *e, enum alu op, enum reg to, enum reg left, enum reg right,
	      unsigned int shift)
{
	emit_operation(e, WIDE | (uint32_t)op << 24 | shift << 10, to, left, right);
}

void emit_move(struct emitter *e, enum reg to, enum reg from)
{
	emit_alu(e, ALU_OR, to, ZR, from, 0);
}

void emit_not(struct emitter *e, enum reg reg)
{
	emit_operation(e, 0xaa200000, reg, ZR, reg);
}

void emit_compare(struct emitter *e, enum reg left, enum reg right)
{
	emit_alu(e, ALU_COMPARE, ZR, left, right, 0);
}

void emit_add_constant(struct emitter *e, enum reg to, enum reg from, int64_t amount,
		       enum reg scratch)
{
	const uint32_t shifted = 1U << 22, add_register = 0x8b206000;
	uint64_t size = amount < 0 ? -(uint64_t)amount : (uint64_t)amount;
	uint32_t word = amount < 0 ? 0xd1000000 : 0x91000000;
	uint32_t low = size & 0xfff, high = (uint32_t)(size >> 12);

	if (size >> 24) {
		emit_constant(e, scratch, (uint64_t)amount);
		emit_operation(e, add_register, to, from, scratch);
		return;
	}
	if (high) {
		emit_operation(e, word | shifted | high << 10, to, from, 0);
		from = to;
	}
	if (low || to != from)
		emit_operation(e, word | low << 10, to, from, 0);
}

void emit_multiply(struct emitter *e, enum reg to, enum reg left, enum reg right, enum reg addend)
{
	emit_operation(e, 0x9b000000 | addend << 10, to, left, right);
}

void emit_extract(struct emitter *e, enum reg to, enum reg from, unsigned int first,
		  unsigned int count, bool is_signed)
{
	emit_operation(e, (is_signed ? 0x93400000 : 0xd3400000) | (first + count - 1) << 10, to,
		       from, first);
}

void emit_binary(struct emitter *e, enum binary op, enum reg to, enum reg from, enum reg by)
{
	emit_operation(e, 0x9ac00000 | (uint32_t)op << 10, to, from, by);
}

void emit_move_if(struct emitter *e, enum condition condition, enum reg to, enum reg from)
{
	emit_operation(e, 0x9a800000 | condition << 12, to, from, to);
}

void emit_from_vector(struct emitter *e, enum reg to, unsigned int vector)
{
	emit_operation(e, 0x9e660000, to, vector, 0);
}

void emit_read_system(struct emitter *e, enum reg to, enum system_register from)
{
	emit_u32(e, 0xd5300000 | from << 5 | to);
}

void emit_write_system(struct emitter *e, enum system_register to, enum reg from)
{
	emit_u32(e, 0xd5100000 | to << 5 | from);
}

void emit_wait_for_loads(struct emitter *e)
{
	emit_u32(e, 0xd503399f); /* dsb ishld */
	emit_u32(e, 0xd5033fdf); /* isb */
}

/* ---- Memory ---- */

static void emit_access(struct emitter *e, uint32_t operation, enum reg reg, enum reg base,
			size_t offset, size_t size)
{
	uint32_t size_log2 = (uint32_t)__builtin_ctzl(size), units = (uint32_t)(offset / size);

	e->failed |= offset % size || units > 0xfff;
	emit_operation(e, size_log2 << 30 | 0x39000000 | operation << 22 | units << 10, reg, base,
		       0);
}

void emit_load_sized(struct emitter *e, enum reg to, enum reg base, size_t offset, size_t size,
		     bool is_signed)
{
	emit_access(e, is_signed && size < 8 ? 2 : 1, to, base, offset, size);
}

void emit_store_sized(struct emitter *e, enum reg from, enum reg base, size_t offset, size_t size)
{
	emit_access(e, 0, from, base, offset, size);
}

void emit_load(struct emitter *e, enum reg to, enum reg base, size_t offset)
{
	emit_load_sized(e, to, base, offset, 8, false);
}

void emit_store(struct emitter *e, enum reg from, enum reg base, size_t offset)
{
	emit_store_sized(e, from, base, offset, 8);
}

static void emit_pair(struct emitter *e, uint32_t word, enum reg first, enum reg second,
		      enum reg base, size_t offset)
{
	e->failed |= offset % 8 || offset / 8 > 63;
	emit_operation(e, word | (uint32_t)(offset / 8) << 15 | second << 10, first, base, 0);
}

void emit_load_pair(struct emitter *e, enum reg first, enum reg second, enum reg base,
		    size_t offset)
{
	emit_pair(e, 0xa9400000, first, second, base, offset);
}

void emit_store_pair(struct emitter *e, enum reg first, enum reg second, enum reg base,
		     size_t offset)
{
	emit_pair(e, 0xa9000000, first, second, base, offset);
}

void emit_load_vector(struct emitter *e, unsigned int vector, enum reg base, size_t size)
{
	emit_operation(e,
		       size == 16  ? 0x3dc00000
		       : size == 8 ? 0xfd400000
				   : 0xbd400000,
		       vector, base, 0);
}

static void emit_stepping(struct emitter *e, uint32_t word, enum reg reg, enum reg base,
			  int64_t step)
{
	e->failed |= step < -256 || step > 255;
	emit_operation(e, word | ((uint32_t)step & 0x1ff) << 12, reg, base, 0);
}

void emit_store_and_step(struct emitter *e, enum reg from, enum reg base, size_t step)
{
	emit_stepping(e, 0xf8000400, from, base, (int64_t)step);
}

void emit_pop(struct emitter *e, enum reg to, size_t step)
{
	emit_stepping(e, 0xf8400400, to, SP, (int64_t)step);
}

void emit_push(struct emitter *e, enum reg from, size_t step)
{
	emit_stepping(e, 0xf8000c00, from, SP, -(int64_t)step);
}

void emit_store_release(struct emitter *e, enum reg from, enum reg base)
{
	emit_operation(e, 0xc89ffc00, from, base, 0);
}

void emit_load_exclusive(struct emitter *e, enum reg to, enum reg base)
{
	emit_operation(e, 0xc85f7c00, to, base, 0);
}

void emit_store_exclusive(struct emitter *e, enum reg status, enum reg from, enum reg base)
{
	emit_operation(e, 0xc800fc00, from, base, status);
}

/* ---- Relative to the pc ---- */

bool is_in_reach(uint32_t word, uint64_t from, uint64_t to)
{
	uint64_t reach = UINT64_C(2) << distance_bits(word);

	return (to - from) % WORD_SIZE == 0 && to - from + reach < 2 * reach;
}

static uint32_t with_distance(uint32_t word, uint64_t distance)
{
	uint32_t mask = ((1U << distance_bits(word)) - 1) << distance_shift(word);

	return (word & ~mask) | ((uint32_t)(distance / WORD_SIZE) << distance_shift(word) & mask);
}

void emit_relative(struct emitter *e, uint32_t word, uint64_t target)
{
	e->failed |= !is_in_reach(word, emit_here(e), target);
	emit_u32(e, with_distance(word, target - emit_here(e)));
}

void emit_land(struct emitter *e, size_t forward)
{
	if (e->failed)
		return;

	size_t at = forward - WORD_SIZE;
	uint32_t word = with_distance(read_word(e->code + at), e->size - at);

	e->failed = !is_in_reach(word, at, e->size);
	memcpy(e->code + at, &word, sizeof(word));
}

void emit_jump(struct emitter *e, uint64_t target)
{
	emit_relative(e, OP_B, target);
}

size_t emit_ahead(struct emitter *e, uint32_t word)
{
	emit_relative(e, word, emit_here(e));
	return emit_forward(e);
}

size_t emit_jump_ahead_if(struct emitter *e, enum condition condition)
{
	return emit_ahead(e, OP_B_IF | condition);
}

size_t emit_jump_ahead_if_zero(struct emitter *e, enum reg reg, bool is_zero)
{
	return emit_ahead(e, OP_CBZ | (is_zero ? 0 : BIT_NOT_ZERO) | reg);
}

/* The test goes through the flags, as tbnz does not reach far enough. */
size_t emit_jump_ahead_if_bit(struct emitter *e, enum reg reg, unsigned int bit)
{
	const uint32_t test_lowest_bit_rotated = 0xf2400000;

	emit_operation(e, test_lowest_bit_rotated, ZR, reg, (64 - bit) % 64);
	return emit_jump_ahead_if(e, IF_NOT_EQUAL);
}
