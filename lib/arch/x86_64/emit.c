#include "arch/x86_64/emit.h"

#define TWO_BYTE 0x0f00
#define RIP_RELATIVE 5
#define LONGEST_OP 9 /* REX, two of opcode, ModRM, SIB and a displacement */

void emit_byte(struct emitter *e, unsigned int byte)
{
	emit_bytes(e, &(uint8_t){(uint8_t)byte}, 1);
}

void emit_distance(struct emitter *e, uint64_t target, size_t trailing)
{
	int64_t distance = (int64_t)(target - (emit_here(e) + 4 + trailing));

	e->failed |= !fits_32(distance);
	emit_u32(e, (uint32_t)distance);
}

/* Returns the end of what it has written. */
static ALWAYS_INLINE uint8_t *put_modrm(uint8_t *out, unsigned int reg, struct operand_x86 rm)
{
	unsigned int base = rm.base & 7, mod = 3;
	bool has_sib = rm.is_memory && (rm.index != NO_REG || base == RSP);

	if (rm.is_memory && rm.displacement == 0 && base != RBP)
		mod = 0;
	else if (rm.is_memory)
		mod = rm.displacement == (int8_t)rm.displacement ? 1 : 2;
	*out++ = (uint8_t)(mod << 6 | (reg & 7) << 3 | (has_sib ? RSP : base));
	if (has_sib)
		*out++ = (uint8_t)((unsigned int)rm.scale_log2 << 6 |
				   (rm.index == NO_REG ? RSP : rm.index & 7) << 3 | base);
	if (mod == 1)
		*out++ = (uint8_t)rm.displacement;
	return mod == 2 ? mempcpy(out, &rm.displacement, sizeof(rm.displacement)) : out;
}

/*
 * `reg` is a register or an extension of the opcode. A large plan has tens of millions of these, so
 * room is checked once for each, and only the end of the buffer takes a copy.
 */
static ALWAYS_INLINE void emit_op(struct emitter *e, bool wide, unsigned int opcode,
				  unsigned int reg, struct operand_x86 rm)
{
	unsigned int rex =
		(wide ? 8U : 0U) | (reg & 8) >> 1 | (rm.index & 8) >> 2 | (rm.base & 8) >> 3;
	uint8_t spare[LONGEST_OP];
	bool has_room = e->capacity - e->size >= LONGEST_OP;
	uint8_t *start = has_room ? e->code + e->size : spare, *out = start;

	if (rex)
		*out++ = (uint8_t)(0x40 | rex);
	if (opcode & TWO_BYTE)
		*out++ = (uint8_t)(opcode >> 8);
	*out++ = (uint8_t)opcode;
	out = put_modrm(out, reg, rm);
	if (likely(has_room))
		e->size += (size_t)(out - start);
	else
		emit_bytes(e, spare, (size_t)(out - start));
}

void emit_load(struct emitter *e, enum reg to, struct operand_x86 from)
{
	emit_op(e, true, 0x8b, to, from);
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

void emit_store(struct emitter *e, struct operand_x86 to, enum reg from)
{
	emit_op(e, true, 0x89, from, to);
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

void emit_lea(struct emitter *e, enum reg to, struct operand_x86 from)
{
	emit_op(e, true, 0x8d, to, from);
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

void emit_alu(struct emitter *e, enum alu op, enum reg to, struct operand_x86 from)
{
	emit_op(e, true, op << 3 | 3, to, from);
}

void emit_alu_constant(struct emitter *e, enum alu op, struct operand_x86 to, int32_t value)
{
	bool small = value == (int8_t)value;

	emit_op(e, true, small ? 0x83 : 0x81, op, to);
	if (small)
		emit_byte(e, (unsigned int)value);
	else
		emit_u32(e, (uint32_t)value);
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

void emit_not(struct emitter *e, enum reg reg)
{
	emit_op(e, true, 0xf7, 2, in_reg(reg));
}

void emit_shift(struct emitter *e, enum shift shift, enum reg reg, unsigned int count)
{
	emit_op(e, true, 0xc1, shift, in_reg(reg));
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
