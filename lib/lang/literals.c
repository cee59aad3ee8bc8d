#include "lang/literals.h"

#include <locale.h>

#include "ir/operators.h"

#define DIGITS "0123456789"

static const struct unit {
	const char *name;
	uint64_t factor;
} units[] = {
	{"", 1},	{"ns", 1},	{"us", 1000},	{"ms", NS_PER_MS}, {"s", NS_PER_SECOND},
	{"K", 1 << 10}, {"M", 1 << 20}, {"G", 1 << 30},
};

/* Takes the rest of the word that began at `start`. */
static int scan_unit(struct scanner *scanner, const char *start, uint64_t *factor)
{
	size_t length = 0;

	while (is_word_char(scanner->at[length]))
		length++;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (strlen(units[i].name) == length &&
		    !memcmp(units[i].name, scanner->at, length)) {
			*factor = units[i].factor;
			scanner->at += length;
			return 0;
		}
	}
	scanner->at = start;
	return scan_expected(scanner,
			     "a number, with at most one of the units ns, us, ms, s, K, M and G");
}

/* With a unit, as in 1.5ms, a whole number is an integer, which a hit can compute with. */
static int scan_float(struct scanner *scanner, struct number_literal *out)
{
	locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	const char *start = scanner->at;
	uint64_t factor;
	char *end;

	if (!plain)
		return fail_memory(scanner->err);

	double value = strtod_l(start, &end, plain);

	freelocale(plain);
	scanner->at = end;
	if (scan_unit(scanner, start, &factor) < 0)
		return -EINVAL;
	value *= (double)factor;
	*out = (struct number_literal){bits_of_double(value), IR_DOUBLE};
	if (factor == 1 || !(__builtin_fabs(value) < 0x1p53))
		return 0;

	int64_t whole = (int64_t)(value + (value < 0 ? -0.5 : 0.5));

	if (__builtin_fabs(value - (double)whole) <= __builtin_fabs(value) * 0x1p-50)
		*out = (struct number_literal){(uint64_t)whole, IR_SIGNED};
	return 0;
}

int scan_literal(struct scanner *scanner, struct number_literal *out)
{
	const char *start = scanner->at, *digits = start + (*start == '-');
	bool is_hexadecimal =
		digits[0] == '0' && (digits[1] | 0x20) == 'x' && digit_value(digits[2]) < 16;
	unsigned int base = is_hexadecimal ? 16 : 10;
	char after = digits[strspn(digits, DIGITS)];
	uint64_t magnitude = 0, factor;
	bool overflows = false;

	if (after == '.' || (after | 0x20) == 'e')
		return scan_float(scanner, out);
	for (scanner->at = digits + (is_hexadecimal ? 2 : 0); digit_value(*scanner->at) < base;
	     scanner->at++)
		overflows |=
			__builtin_mul_overflow(magnitude, base, &magnitude) ||
			__builtin_add_overflow(magnitude, digit_value(*scanner->at), &magnitude);
	if (scan_unit(scanner, digits, &factor) < 0)
		return -EINVAL;
	if (overflows || __builtin_mul_overflow(magnitude, factor, &magnitude) ||
	    (*start == '-' && magnitude > (uint64_t)INT64_MAX + 1))
		return scan_fail(scanner, start, "this number does not fit in 64 bits");
	out->kind = *start == '-' || magnitude <= INT64_MAX ? IR_SIGNED : IR_UNSIGNED;
	out->bits = *start == '-' ? -magnitude : magnitude;
	return 0;
}

int scan_quoted(struct scanner *scanner)
{
	const char *at = scanner->at + 1;

	for (; *at != '"'; at += at[0] == '\\' && at[1] ? 2 : 1)
		if (!*at)
			return scan_fail(scanner, scanner->at, "this quote is never closed");
	scanner->at = at + 1;
	return 0;
}

int decode_string(const struct scanner *scanner, const char *quote, char *out, size_t *size)
{
	static const char names[] = "\"\\nrt", values[] = "\"\\\n\r\t";

	*size = 0;
	for (const char *at = quote + 1; *at != '"';) {
		const char *name = *at == '\\' ? strchr(names, at[1]) : NULL;

		if (*at != '\\') {
			out[(*size)++] = *at++;
		} else if (name) {
			out[(*size)++] = values[name - names];
			at += 2;
		} else if (at[1] == 'x' && digit_value(at[2]) < 16 && digit_value(at[3]) < 16) {
			out[(*size)++] = (char)(digit_value(at[2]) * 16 + digit_value(at[3]));
			at += 4;
		} else {
			return scan_fail(scanner, at,
					 "the escapes are \\\", \\\\, \\n, \\r, \\t and \\xHH");
		}
	}
	out[*size] = '\0';
	return 0;
}
