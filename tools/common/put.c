#include "common/put.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define PAIRS(tens) \
	tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"

static const char digit_pairs[] = PAIRS("0") PAIRS("1") PAIRS("2") PAIRS("3") PAIRS("4") PAIRS("5")
	PAIRS("6") PAIRS("7") PAIRS("8") PAIRS("9");
static const char hex_digits[] = "0123456789abcdef";

char *put_padded(char *to, uint64_t value, size_t digits)
{
	size_t left = digits;

	for (; left >= 2; left -= 2, value /= 100)
		memcpy(to + left - 2, &digit_pairs[value % 100 * 2], 2);
	if (left)
		*to = (char)('0' + value % 10);
	return to + digits;
}

char *put_unsigned(char *to, uint64_t value)
{
	size_t digits = 1;

	for (uint64_t limit = 10; digits < 20 && value >= limit; limit *= 10)
		digits++;
	return put_padded(to, value, digits);
}

char *put_signed(char *to, int64_t value)
{
	if (value >= 0)
		return put_unsigned(to, (uint64_t)value);
	*to++ = '-';
	return put_unsigned(to, -(uint64_t)value);
}

char *put_hex(char *to, uint64_t value)
{
	to = put_literal(to, "0x");
	for (int shift = (63 - __builtin_clzll(value | 1)) / 4 * 4; shift >= 0; shift -= 4)
		*to++ = hex_digits[value >> shift & 0xf];
	return to;
}

char *put_hex_bytes(char *to, const void *data, size_t size)
{
	const uint8_t *bytes = data;

	for (size_t i = 0; i < size; i++) {
		*to++ = hex_digits[bytes[i] >> 4];
		*to++ = hex_digits[bytes[i] & 0xf];
	}
	return to;
}

static bool reads_back(const char *text, double value, bool single)
{
	return single ? strtof(text, NULL) == (float)value : strtod(text, NULL) == value;
}

char *put_float(char *to, double value, size_t size)
{
	bool single = size <= sizeof(float);
	char text[PUT_NUMBER_MAX];

	if (isnan(value))
		return put_literal(to, "nan");
	if (isinf(value))
		return value < 0 ? put_literal(to, "-inf") : put_literal(to, "inf");
	for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if (reads_back(text, value, single))
			break;
	}
	to = put_bytes(to, text, strlen(text));
	return strpbrk(text, ".e") ? to : put_literal(to, ".0");
}
