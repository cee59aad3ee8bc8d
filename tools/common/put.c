#include "common/put.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define EIGHT_DIGITS 100000000
#define SHORT_FRACTION_MAX 6

#define PAIRS(tens) \
	tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"

static const char digit_pairs[] = PAIRS("0") PAIRS("1") PAIRS("2") PAIRS("3") PAIRS("4") PAIRS("5")
	PAIRS("6") PAIRS("7") PAIRS("8") PAIRS("9");
static const char hex_digits[] = "0123456789abcdef";

static char *put_pair(char *to, uint32_t value)
{
	return put_bytes(to, &digit_pairs[(size_t)value * 2], 2);
}

static char *put_four(char *to, uint32_t value)
{
	return put_pair(put_pair(to, value / 100), value % 100);
}

static char *put_eight(char *to, uint32_t value)
{
	return put_four(put_four(to, value / 10000), value % 10000);
}

static char *put_up_to_four(char *to, uint32_t value)
{
	if (value >= 1000)
		return put_four(to, value);
	if (value >= 100) {
		*to++ = (char)('0' + value / 100);
		return put_pair(to, value % 100);
	}
	if (value >= 10)
		return put_pair(to, value);
	*to++ = (char)('0' + value);
	return to;
}

static char *put_up_to_eight(char *to, uint32_t value)
{
	if (value < 10000)
		return put_up_to_four(to, value);
	return put_four(put_up_to_four(to, value / 10000), value % 10000);
}

/* Splitting in halves keeps the divisions from waiting for each other. */
char *put_unsigned(char *to, uint64_t value)
{
	uint64_t high = value / EIGHT_DIGITS;

	if (!high)
		return put_up_to_eight(to, (uint32_t)value);
	if (high < EIGHT_DIGITS)
		to = put_up_to_eight(to, (uint32_t)high);
	else
		to = put_eight(put_up_to_four(to, (uint32_t)(high / EIGHT_DIGITS)),
			       (uint32_t)(high % EIGHT_DIGITS));
	return put_eight(to, (uint32_t)(value % EIGHT_DIGITS));
}

char *put_padded(char *to, uint64_t value, size_t digits)
{
	size_t left = digits;

	for (; left >= 2; left -= 2, value /= 100)
		put_pair(to + left - 2, (uint32_t)(value % 100));
	if (left)
		*to = (char)('0' + value % 10);
	return to + digits;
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

/*
 * Writes a value such as 12.75 without printf; NULL for any other. A division of exact integers
 * rounds just as reading the decimal does, so it tells whether the decimal reads back.
 */
static char *put_short_decimal(char *to, double value)
{
	double magnitude = signbit(value) ? -value : value;
	uint64_t scale = 10;

	for (size_t digits = 1; digits <= SHORT_FRACTION_MAX && magnitude < 1e9;
	     digits++, scale *= 10) {
		uint64_t scaled = ((uint64_t)(2 * magnitude * (double)scale) + 1) / 2;

		if ((double)scaled / (double)scale != magnitude)
			continue;
		if (signbit(value))
			*to++ = '-';
		return put_padded(put_literal(put_unsigned(to, scaled / scale), "."),
				  scaled % scale, digits);
	}
	return NULL;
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

	char *end = put_short_decimal(to, value);

	if (end)
		return end;
	for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if (reads_back(text, value, single))
			break;
	}
	to = put_bytes(to, text, strlen(text));
	return strpbrk(text, ".e") ? to : put_literal(to, ".0");
}
