#include "dwarf/bits.h"

struct bit_range bits_in_both(struct bit_range a, struct bit_range b)
{
	uint64_t start = MAX(a.start, b.start), end = MIN(a.start + a.count, b.start + b.count);

	return (struct bit_range){start, end > start ? end - start : 0};
}

ir_ref bits_extract(struct ir *ir, ir_ref word, struct bit_range bits)
{
	if (bits.start >= WORD_BITS || bits.count > WORD_BITS - bits.start)
		return ir_fail(ir, "only the low 8 bytes of its register can be read");
	word = ir_operate(ir, IR_SHIFT_RIGHT, word, ir_constant(ir, bits.start));
	if (bits.start + bits.count == WORD_BITS)
		return word;
	if (bits.count == 8 || bits.count == 16 || bits.count == 32)
		return ir_extend(ir, word, bits.count / 8, false);
	return ir_operate(ir, IR_AND, word, ir_constant(ir, (UINT64_C(1) << bits.count) - 1));
}

ir_ref bits_insert(struct ir *ir, ir_ref whole, ir_ref part, uint64_t start)
{
	part = ir_operate(ir, IR_SHIFT_LEFT, part, ir_constant(ir, start));
	return whole ? ir_operate(ir, IR_OR, whole, part) : part;
}

ir_ref bits_load(struct ir *ir, ir_ref address, struct bit_range bits)
{
	uint64_t end = (bits.start + bits.count + 7) / 8;
	ir_ref whole = IR_NONE;

	for (uint64_t at = bits.start / 8, size = 8; at < end; at += size) {
		while (size > end - at)
			size /= 2;

		struct bit_range shared = bits_in_both(bits, bits_of_bytes(at, size));
		ir_ref part = ir_load(ir, ir_offset(ir, address, (int64_t)at), size, false);

		if (shared.count < size * 8)
			part = bits_extract(
				ir, part, (struct bit_range){shared.start - at * 8, shared.count});
		whole = bits_insert(ir, whole, part, shared.start - bits.start);
	}
	return whole;
}
