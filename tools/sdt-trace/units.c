#include "units.h"

#include "tool.h"

struct quantity duration_text(uint64_t nanoseconds)
{
	static const char *const units[] = {" ns", " us", " ms", " s"};
	static const uint64_t powers[] = {1, 10, 100};
	struct quantity result = {0};
	uint64_t digits = nanoseconds;
	size_t dropped = 0;

	/* Rounding comes before the choice of unit, or 999,600 ns would be "1000 us". */
	for (uint64_t scale = 10; digits >= 1000 && dropped < 9; scale *= 10, dropped++)
		digits = nanoseconds / scale + (nanoseconds % scale >= scale / 2);

	size_t unit = (dropped + 2) / 3;
	size_t decimals = 3 * unit - dropped;
	char *to = put_unsigned(result.text, digits / powers[decimals]);

	if (decimals)
		to = put_padded(put_literal(to, "."), digits % powers[decimals], decimals);
	put_bytes(to, units[unit], strlen(units[unit]));
	return result;
}
