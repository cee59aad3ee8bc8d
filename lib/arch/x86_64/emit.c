#include "arch/x86_64/emit.h"

#define RIP_RELATIVE 5

void emit_distance(struct emitter *e, uint64_t target, size_t trailing)
{
	int64_t distance = (int64_t)(target - (emit_here(e) + 4 + trailing));

	e->failed |= !fits_32(distance);
	emit_u32(e, (uint32_t)distance);
}

void emit_load_sized(struct emitter *e, enum reg to, struct operand_x86 from, size_t size,
		     bool is_signed)
{
	if (size <= 2)
		emit_op(e, true, TWO_BYTE | (is_signed ? 0xbeU : 0xb6U) | (size == 2), to, from);
	else if (size == 4)
		emit_op(e, is_signed, is_signed ? 0x63 : 0x8b, to, from);
	else
		emit_load(e, to, from);
}

void emit_store_u32(struct emitter *e, struct operand_x86 to, enum reg from)
{
	emit_op(e, false, 0x89, from, to);
}

void emit_store_constant(struct emitter *e, struct operand_x86 to, int32_t value)
{
	emit_op(e, true, 0xc7, 0, to);
	emit_u32(e, (uint32_t)value);
}

void emit_constant(struct emitter *e, enum reg to, uint64_t value)
{
	bool wide = value > UINT32_MAX;

	if (wide || to >= R8)
		emit_byte(e, (wide ? 0x48U : 0x40U) | to >> 3);
	emit_byte(e, 0xb8 | (to & 7));
	if (wide)
		emit_u64(e, value);
	else
		emit_u32(e, (uint32_t)value);
}

void emit_lea_address(struct emitter *e, enum reg to, uint64_t address)
{
	emit_byte(e, 0x48 | (to & 8) >> 1);
	emit_byte(e, 0x8d);
	emit_byte(e, (to & 7) << 3 | RIP_RELATIVE);
	emit_distance(e, address, 0);
}

void emit_load_vector(struct emitter *e, enum reg to, unsigned int xmm)
{
	emit_byte(e, 0x66);
	emit_op(e, true, TWO_BYTE | 0x7e, xmm, in_reg(to));
}

void emit_load_if(struct emitter *e, enum condition condition, enum reg to, enum reg from)
{
	emit_op(e, true, TWO_BYTE | 0x40 | condition, to, in_reg(from));
}

void emit_add_to_memory(struct emitter *e, struct operand_x86 to, enum reg from)
{
	emit_op(e, true, 0x01, from, to);
}

void emit_compare_u32(struct emitter *e, struct operand_x86 left, uint32_t right)
{
	emit_op(e, false, 0x81, ALU_CMP, left);
	emit_u32(e, right);
}

void emit_multiply(struct emitter *e, enum reg to, enum reg by)
{
	emit_op(e, true, TWO_BYTE | 0xaf, to, in_reg(by));
}

void emit_multiply_u32(struct emitter *e, enum reg to, enum reg from, int8_t by)
{
	emit_op(e, false, 0x6b, to, in_reg(from));
	emit_byte(e, (uint8_t)by);
}

void emit_divide(struct emitter *e, enum reg by, bool is_signed)
{
	static const uint8_t cqo[] = {0x48, 0x99};

	if (is_signed)
		emit_bytes(e, cqo, sizeof(cqo));
	else
		emit_constant(e, RDX, 0);
	emit_op(e, true, 0xf7, is_signed ? 7 : 6, in_reg(by));
}

void emit_not(struct emitter *e, enum reg reg)
{
	emit_op(e, true, 0xf7, 2, in_reg(reg));
}

void emit_shift(struct emitter *e, enum shift shift, enum reg reg, unsigned int count)
{
	emit_op(e, true, 0xc1, shift, in_reg(reg));
	emit_byte(e, count);
}

void emit_shift_u32(struct emitter *e, enum shift shift, enum reg reg, unsigned int count)
{
	emit_op(e, false, 0xc1, shift, in_reg(reg));
	emit_byte(e, count);
}

void emit_shift_by_cl(struct emitter *e, enum shift shift, enum reg reg)
{
	emit_op(e, true, 0xd3, shift, in_reg(reg));
}

void emit_set_bit(struct emitter *e, struct operand_x86 to, unsigned int bit)
{
	emit_op(e, true, TWO_BYTE | 0xba, 5, to);
	emit_byte(e, bit);
}

void emit_test_bit(struct emitter *e, struct operand_x86 in, unsigned int bit)
{
	emit_op(e, true, TWO_BYTE | 0xba, 4, in);
	emit_byte(e, bit);
}

void emit_test_bit_of_16(struct emitter *e, enum reg in, enum reg bit)
{
	emit_byte(e, 0x66);
	emit_op(e, false, TWO_BYTE | 0xa3, bit, in_reg(in));
}

void emit_test_al(struct emitter *e, uint8_t mask)
{
	emit_byte(e, 0xa8);
	emit_byte(e, mask);
}

void emit_lock(struct emitter *e)
{
	emit_byte(e, 0xf0);
}

void emit_read_fs_base(struct emitter *e, enum reg to)
{
	emit_byte(e, 0xf3);
	emit_op(e, true, TWO_BYTE | 0xae, 0, in_reg(to));
}

void emit_lfence(struct emitter *e)
{
	emit_bytes(e, "\x0f\xae\xe8", 3);
}

void emit_rdtsc(struct emitter *e)
{
	emit_bytes(e, "\x0f\x31", 2);
}

void emit_syscall(struct emitter *e)
{
	emit_bytes(e, "\x0f\x05", 2);
}

void emit_flags_to_ax(struct emitter *e)
{
	emit_byte(e, 0x9f);				    /* lahf */
	emit_op(e, false, TWO_BYTE | 0x90, 0, in_reg(RAX)); /* seto %al */
}

void emit_flags_from_ax(struct emitter *e)
{
	emit_bytes(e, "\x04\x7f", 2); /* add $127, %al: overflows if it is 1 */
	emit_byte(e, 0x9e);	      /* sahf */
}

void emit_jump(struct emitter *e, uint64_t target)
{
	emit_byte(e, 0xe9);
	emit_distance(e, target, 0);
}

void emit_jump_if(struct emitter *e, enum condition condition, uint64_t target)
{
	emit_byte(e, TWO_BYTE >> 8);
	emit_byte(e, 0x80 | condition);
	emit_distance(e, target, 0);
}

void emit_jump_via(struct emitter *e, uint64_t pointer_address)
{
	emit_byte(e, 0xff);
	emit_byte(e, 4 << 3 | RIP_RELATIVE);
	emit_distance(e, pointer_address, 0);
}

void emit_push_from(struct emitter *e, uint64_t address)
{
	emit_byte(e, 0xff);
	emit_byte(e, 6 << 3 | RIP_RELATIVE);
	emit_distance(e, address, 0);
}

void emit_land(struct emitter *e, size_t forward)
{
	uint32_t distance = (uint32_t)(e->size - forward);

	if (!e->failed)
		memcpy(e->code + forward - sizeof(distance), &distance, sizeof(distance));
}

size_t emit_jump_ahead_if(struct emitter *e, enum condition condition)
{
	emit_jump_if(e, condition, emit_here(e));
	return emit_forward(e);
}
