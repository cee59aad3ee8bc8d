/* Variables that optimised code no longer holds, and that DWARF computes from what is left. */
#include "../typed/tell.h"

struct pair {
	int low;
	short middle;
	signed char high;
};

KEEP long keep(long value)
{
	return sink = value;
}

/* NOLINTBEGIN(clang-analyzer-deadcode.DeadStores): only DWARF is to have these values */
KEEP long narrow(int a, unsigned int b)
{
	int sum = a + 7, product = a * -3, quotient = a / 5, remainder = a % 7, shifted = a >> 2;
	unsigned int logical = b >> 3, divided = b / 9, rest = b % 10, inverted = ~b;
	int negated = -a, mixed = (a & 0x55) | (int)(b ^ 0x1200);
	int is_less = a<3, is_above = b> 5, is_same = a == -41;
	int least = a < 10 ? a : 10, magnitude = a < 0 ? -a : a;
	signed char byte = (signed char)a;
	long widened = a, zeroed = b;

	keep(1);
	return keep(a) + b;
}

KEEP long wide(long a, unsigned long b, const short *table)
{
	long quotient = a / 3, shifted = a >> 7, spread = (long)((unsigned long)a << (b & 7)),
	     most = a > 9 ? a : 9;
	unsigned long rest = b % 1000, divided = b / 7, rotated = b << 9 | b >> 55;
	long element = table[1], sum = a + (long)b * 24;

	sink = a;
	sink = (long)b;
	return table[0];
}

KEEP long in_pieces(int a, int b)
{
	struct pair pair = {a, 300, (signed char)b};
	long joined = (long)((unsigned long)a << 32 | (unsigned int)b);

	keep(pair.low);
	pair.middle = (short)(pair.middle + b);
	return keep(pair.middle) + pair.high;
}

/* NOLINTEND(clang-analyzer-deadcode.DeadStores) */

int main(void)
{
	static const short table[] = {3, -4};

	narrow(-41, 0xfffffff3);
	narrow(1234567, 4);
	wide(-1000001, 0xfedcba9876543217, table);
	wide(77, 5, table);
	in_pieces(-5, 0x181);
	return 0;
}
