#include "ir/operators.h"

#include <string.h>

#include "base/cursor.h"

/* ---- Numbers ---- */

static double half_value(uint16_t bits)
{
	unsigned int exponent = bits >> 10 & 31, fraction = bits & 1023;
	double magnitude;

	if (exponent == 31)
		magnitude = fraction ? __builtin_nan("") : __builtin_inf();
	else if (exponent == 0)
		magnitude = fraction * 0x1p-24;
	else
		magnitude = (1024 + fraction) * 0x1p-25 * (1U << exponent);
	return bits >> 15 ? -magnitude : magnitude;
}

double float_of_bits(uint64_t bits, enum ir_kind kind)
{
	uint32_t low = (uint32_t)bits;
	double wide;
	float narrow;

	memcpy(&wide, &bits, sizeof(wide));
	memcpy(&narrow, &low, sizeof(narrow));
	if (kind == IR_HALF)
		return half_value((uint16_t)bits);
	return kind == IR_SINGLE ? narrow : wide;
}

uint64_t bits_of_double(double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

/* A long double holds every 64-bit integer exactly. */
static long double exact_value(uint64_t word, enum ir_kind kind)
{
	if (ir_kind_is_float(kind))
		return float_of_bits(word, kind);
	return kind == IR_SIGNED ? (long double)(int64_t)word : (long double)word;
}

static bool operate_on_floats(enum ir_operator how, double a, double b, uint64_t *out)
{
	if (how == IR_DIVIDE && __builtin_fpclassify(0, 0, 0, 0, 1, b))
		return false;
	if (how == IR_ADD || how == IR_SUBTRACT)
		*out = bits_of_double(how == IR_ADD ? a + b : a - b);
	else
		*out = bits_of_double(how == IR_MULTIPLY ? a * b : a / b);
	return true;
}

/* The processor would trap on the least integer over -1. */
static uint64_t divide(uint64_t a, uint64_t b, bool is_signed)
{
	if (!is_signed)
		return a / b;
	return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

bool operate(const struct ir_node *node, uint64_t a, uint64_t b, uint64_t *out)
{
	bool is_signed = node->kinds[0] == IR_SIGNED;

	if (ir_is_host_operation(node))
		return operate_on_floats(node->how, (double)exact_value(a, node->kinds[0]),
					 (double)exact_value(b, node->kinds[1]), out);
	switch (node->how) {
	case IR_ADD:
		*out = a + b;
		break;
	case IR_SUBTRACT:
		*out = a - b;
		break;
	case IR_MULTIPLY:
		*out = a * b;
		break;
	case IR_DIVIDE:
	case IR_REMAINDER:
		if (!b)
			return false;
		*out = divide(a, b, is_signed);
		if (node->how == IR_REMAINDER)
			*out = a - *out * b;
		break;
	case IR_AND:
		*out = a & b;
		break;
	case IR_OR:
		*out = a | b;
		break;
	case IR_XOR:
		*out = a ^ b;
		break;
	case IR_SHIFT_LEFT:
		*out = a << b % 64;
		break;
	case IR_SHIFT_RIGHT:
		*out = is_signed ? (uint64_t)((int64_t)a >> b % 64) : a >> b % 64;
		break;
	}
	return true;
}

enum order order_of_numbers(uint64_t a, enum ir_kind a_kind, uint64_t b, enum ir_kind b_kind)
{
	if (ir_kind_is_float(a_kind) || ir_kind_is_float(b_kind)) {
		long double left = exact_value(a, a_kind), right = exact_value(b, b_kind);

		if (left < right || left > right)
			return left < right ? ORDER_LESS : ORDER_GREATER;
		return left <= right ? ORDER_EQUAL : ORDER_NONE;
	}

	bool a_is_negative = a_kind == IR_SIGNED && (int64_t)a < 0;
	bool b_is_negative = b_kind == IR_SIGNED && (int64_t)b < 0;

	if (a_is_negative != b_is_negative)
		return a_is_negative ? ORDER_LESS : ORDER_GREATER;
	if (a == b)
		return ORDER_EQUAL;
	return a < b ? ORDER_LESS : ORDER_GREATER;
}

/* ---- Texts ---- */

enum verdict texts_are_equal(struct ir_text a, struct ir_text b)
{
	if (memcmp(a.data, b.data, MIN(a.size, b.size)) != 0)
		return VERDICT_NO;
	if (!a.is_cut && !b.is_cut)
		return a.size == b.size ? VERDICT_YES : VERDICT_NO;
	if ((!b.is_cut && b.size <= a.size) || (!a.is_cut && a.size <= b.size))
		return VERDICT_NO;
	return VERDICT_UNKNOWN;
}

static size_t after_character(struct ir_text text, size_t at)
{
	do
		at++;
	while (at < text.size && ((uint8_t)text.data[at] & 0xc0) == 0x80);
	return at;
}

/* Only the last star ever needs to take more, so this is at worst quadratic. */
static bool matches_whole(struct ir_text text, struct ir_text pattern)
{
	size_t at = 0, wanted = 0, after_star = 0, resume = 0;

	while (at < text.size) {
		int next = wanted < pattern.size ? (uint8_t)pattern.data[wanted] : -1;

		if (next == '*') {
			after_star = ++wanted;
			resume = at;
		} else if (next == '?' || next == (uint8_t)text.data[at]) {
			at = next == '?' ? after_character(text, at) : at + 1;
			wanted++;
		} else if (after_star) {
			at = resume = after_character(text, resume);
			wanted = after_star;
		} else {
			return false;
		}
	}
	while (wanted < pattern.size && pattern.data[wanted] == '*')
		wanted++;
	return wanted == pattern.size;
}

enum verdict text_matches(struct ir_text text, struct ir_text pattern)
{
	bool matches = matches_whole(text, pattern);
	size_t plain = 0;

	if (!text.is_cut)
		return matches ? VERDICT_YES : VERDICT_NO;
	if (matches && pattern.size && pattern.data[pattern.size - 1] == '*')
		return VERDICT_YES;
	while (plain < pattern.size && pattern.data[plain] != '*' && pattern.data[plain] != '?')
		plain++;
	if (memcmp(text.data, pattern.data, MIN(plain, text.size)) != 0 ||
	    (plain == pattern.size && plain <= text.size))
		return VERDICT_NO;
	return VERDICT_UNKNOWN;
}

#define REPLACEMENT_CHARACTER 0xfffd
#define LAST_CHARACTER 0x10ffff
#define HIGH_SURROGATE 0xd800
#define LOW_SURROGATE 0xdc00
#define SURROGATES 0x400

static uint64_t next_character(struct cursor *units, size_t unit)
{
	uint64_t first = cursor_unsigned(units, unit);
	struct cursor ahead = *units;
	uint64_t low = cursor_unsigned(&ahead, unit) - LOW_SURROGATE;

	if (unit == 2 && first - HIGH_SURROGATE < SURROGATES && low < SURROGATES) {
		*units = ahead;
		return 0x10000 + (first - HIGH_SURROGATE) * SURROGATES + low;
	}
	return first - HIGH_SURROGATE < UINT64_C(2) * SURROGATES || first > LAST_CHARACTER
		       ? REPLACEMENT_CHARACTER
		       : first;
}

/* iconv() would load a module from the system's folders, which a static program lacks. */
struct ir_text text_to_utf8(struct ir_text wide, size_t unit, char *out, size_t most)
{
	static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
	struct cursor units = cursor_over(wide.data, wide.size, HOST_BIG_ENDIAN);
	struct ir_text text = {out, 0, wide.is_cut};

	while (cursor_left(&units) >= unit) {
		uint64_t character = next_character(&units, unit);
		size_t more =
			(size_t)(character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

		if (text.size + more >= most) {
			text.is_cut = true;
			break;
		}
		out[text.size++] = (char)(leads[more] | character >> 6 * more);
		while (more--)
			out[text.size++] = (char)(0x80 | (character >> 6 * more & 0x3f));
	}
	out[text.size] = '\0';
	return text;
}
