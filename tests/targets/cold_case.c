/* gcc moves case 3 to pick.cold, which only the jump table leads to. */
#include "target.h"

__attribute__((cold, noipa)) long rare(long x);
__attribute__((noipa)) long common(long x);
__attribute__((noipa)) long pick(int kind, long x);

long rare(long x)
{
	return x + 100;
}

long common(long x)
{
	return 3 * x;
}

long pick(int kind, long x)
{
	long y = common(x);

	switch (kind) {
	case 0:
		return common(y) + 1;
	case 1:
		return y * 7;
	case 2:
		return common(y + x) ^ 5;
	case 3:
		return rare(y + kind);
	case 4:
		return y - x;
	case 5:
		return common(x) * y;
	default:
		__builtin_unreachable();
	}
}

int main(void)
{
	for (int i = 0; i < 60; i++)
		say("%ld", pick(i % 6, i));
	return 0;
}
