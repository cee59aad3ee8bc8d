#include "sdt-trace/render/units.h"

#include <float.h>
#include <math.h>

#include "sdt-trace/support/tool.h"

static const char *const units[] = {" ns", " us", " ms", " s"};

struct quantity duration_text(uint64_t nanoseconds)
{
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

struct quantity round_duration_text(uint64_t nanoseconds)
{
	struct quantity result = {0};
	size_t unit = 0;

	for (; nanoseconds >= 1000 && unit + 1 < ARRAY_SIZE(units); unit++)
		nanoseconds /= 1000;
	put_bytes(put_unsigned(result.text, nanoseconds), units[unit], strlen(units[unit]));
	return result;
}

struct quantity share_text(double share)
{
	struct quantity result = {"under 0.1%"};
	double percent = 100 * share;

	if (share < 1 && percent > 99)
		snprintf(result.text, sizeof(result.text), "%.1f%%", MIN(percent, 99.9));
	else if (percent >= 0.1)
		snprintf(result.text, sizeof(result.text), "%.*f%%", percent < 9.95, percent);
	return result;
}

struct quantity number_text(long double value)
{
	long double magnitude = fabsl(value);
	bool is_whole = magnitude <= UINT64_MAX && magnitude == (uint64_t)magnitude;
	struct quantity result;

	snprintf(result.text, sizeof(result.text), is_whole ? "%.0Lf" : "%Lg", value);
	return result;
}

struct quantity power_text(long double value)
{
	static const char prefixes[] = "KMGTPE";
	size_t steps = 0;

	if (fabsl(value) > 0x1p64L)
		return number_text(value);
	for (; fabsl(value) >= 1024; steps++)
		value /= 1024;

	struct quantity result = number_text(value == DBL_TRUE_MIN ? 0 : value);

	if (steps)
		strncat(result.text, &prefixes[steps - 1], 1);
	return result;
}
