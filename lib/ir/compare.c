#include "ir/compare.h"

#include "ir/operators.h"

static ir_ref add_compare(struct ir *ir, unsigned int orders, ir_ref a, enum ir_kind a_kind,
			  ir_ref b, enum ir_kind b_kind)
{
	return ir_add(ir, (struct ir_node){.op = IR_COMPARE,
					   .orders = (uint8_t)orders,
					   .operands = {a, b},
					   .kinds = {a_kind, b_kind}});
}

static ir_ref is_below(struct ir *ir, ir_ref a, uint64_t limit)
{
	return add_compare(ir, ORDER_LESS, a, IR_UNSIGNED, ir_constant(ir, limit), IR_UNSIGNED);
}

/* The floats of one sign, which grow in magnitude as their bits do, and the other operand. */
struct float_run {
	uint64_t zero, infinity;
	enum ir_kind kind;
	uint64_t other;
	enum ir_kind other_kind;
};

/* Bisects for the first bits whose order is not among `orders`, or else gives the first NaN. */
static uint64_t first_without(const struct float_run *run, unsigned int orders)
{
	uint64_t low = run->zero, high = run->infinity + 1;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (order_of_numbers(middle, run->kind, run->other, run->other_kind) & orders)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/*
 * A trampoline cannot touch the floating-point unit, whose flags are the program's. But the bits of
 * all floats fall into eight ranges, in each of which the order to a constant is the same.
 */
static ir_ref compare_bits(struct ir *ir, unsigned int orders, ir_ref a, enum ir_kind kind,
			   uint64_t other, enum ir_kind other_kind)
{
	static const uint64_t infinities[] = {0x7c00, 0x7f800000, UINT64_C(0x7ff) << 52};
	size_t size = (size_t)2 << (kind - IR_HALF);
	ir_ref bits = ir_extend(ir, a, size, false);
	bool holds = orders & ORDER_NONE;
	ir_ref result = ir_constant(ir, holds);

	for (int negative = 1; negative >= 0; negative--) {
		uint64_t zero = (uint64_t)negative << (8 * size - 1);
		struct float_run run = {zero, zero + infinities[kind - IR_HALF], kind, other,
					other_kind};
		unsigned int first = negative ? ORDER_GREATER : ORDER_LESS;
		uint64_t ends[] = {zero, first_without(&run, first),
				   first_without(&run, first | ORDER_EQUAL), run.infinity + 1};

		for (size_t i = ARRAY_SIZE(ends); i-- > 0;) {
			bool below =
				order_of_numbers(ends[i] - 1, kind, other, other_kind) & orders;

			if (ends[i] && below != holds) {
				holds = below;
				result = ir_select(ir, is_below(ir, bits, ends[i]),
						   ir_constant(ir, holds), result);
			}
		}
	}
	return result;
}

/* An integer compares with a fraction as with the next whole number, but for being equal. */
static ir_ref compare_with_ceiling(struct ir *ir, unsigned int orders, ir_ref a, enum ir_kind kind,
				   double other)
{
	int64_t ceiling = (int64_t)other + ((double)(int64_t)other < other);

	if ((double)ceiling > other)
		orders = (orders & ORDER_LESS) |
			 (orders & ORDER_GREATER ? ORDER_EQUAL | ORDER_GREATER : 0);
	return add_compare(ir, orders, a, kind, ir_constant(ir, (uint64_t)ceiling), IR_SIGNED);
}

static unsigned int mirrored(unsigned int orders)
{
	return (orders & (ORDER_EQUAL | ORDER_NONE)) | (orders & ORDER_LESS ? ORDER_GREATER : 0) |
	       (orders & ORDER_GREATER ? ORDER_LESS : 0);
}

ir_ref ir_compare(struct ir *ir, unsigned int orders, ir_ref a, enum ir_kind a_kind, ir_ref b,
		  enum ir_kind b_kind)
{
	uint64_t other;

	if (ir_is_constant(ir, a, &other)) {
		SWAP(a, b);
		SWAP(a_kind, b_kind);
		orders = mirrored(orders);
	}
	if (!ir_kind_is_float(a_kind) && ir_kind_is_float(b_kind) &&
	    ir_is_constant(ir, b, &other) && __builtin_fabs(float_of_bits(other, b_kind)) < 0x1p63)
		return compare_with_ceiling(ir, orders, a, a_kind, float_of_bits(other, b_kind));
	/* Where the answer is always the same, the comparison must still fail with its operand. */
	if (ir_kind_is_float(a_kind) && ir_is_constant(ir, b, &other)) {
		ir_ref result = compare_bits(ir, orders, a, a_kind, other, b_kind);

		if (!ir_is_constant(ir, result, &other))
			return result;
	}
	return add_compare(ir, orders, a, a_kind, b, b_kind);
}
