#include "lang/scanner.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define QUOTED_MAX 40 /* characters of a word that a message repeats */

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (is_word_char(text[length]))
		length++;
	return length;
}

void scan_spaces(struct scanner *scanner)
{
	while (is_space(*scanner->at))
		scanner->at++;
}

bool scan_char(struct scanner *scanner, char wanted)
{
	scan_spaces(scanner);
	if (*scanner->at != wanted)
		return false;
	scanner->at++;
	return true;
}

bool scan_text(struct scanner *scanner, const char *wanted)
{
	scan_spaces(scanner);
	if (!starts_with(scanner->at, wanted))
		return false;
	scanner->at += strlen(wanted);
	return true;
}

size_t scan_peek_word(struct scanner *scanner)
{
	scan_spaces(scanner);
	return is_digit(*scanner->at) ? 0 : word_length(scanner->at);
}

bool scan_word(struct scanner *scanner, const char *word)
{
	size_t length = scan_peek_word(scanner);

	if (length != strlen(word) || memcmp(scanner->at, word, length) != 0)
		return false;
	scanner->at += length;
	return true;
}

int scan_number(struct scanner *scanner, uint64_t *out)
{
	scan_spaces(scanner);

	const char *start = scanner->at;
	size_t length = word_length(start);
	bool hexadecimal = length > 2 && start[0] == '0' && (start[1] | 0x20) == 'x';
	unsigned int base = hexadecimal ? 16 : 10;

	if (!is_digit(*start))
		return scan_expected(scanner, "a number");
	*out = 0;
	for (size_t i = hexadecimal ? 2 : 0; i < length; i++) {
		unsigned int digit = digit_value(start[i]);

		if (digit >= base)
			return scan_expected(scanner, "a decimal or 0x number");
		if (__builtin_mul_overflow(*out, base, out) ||
		    __builtin_add_overflow(*out, digit, out))
			return scan_fail(scanner, start, "this number does not fit in 64 bits");
	}
	scanner->at += length;
	return 0;
}

static bool continues_character(char byte)
{
	return ((uint8_t)byte & 0xc0) == 0x80;
}

void scan_error_set(const struct scanner *scanner, const char *where, int code, const char *format,
		    ...)
{
	char cause[sizeof(scanner->err->text)];
	unsigned int column = 1;
	va_list args;

	for (const char *at = scanner->text; at < where; at++)
		column += !continues_character(*at);
	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	error_set(scanner->err, code, "column %u of the probe text: %s", column, cause);
	if (scanner->err)
		scanner->err->column = column;
}

void scan_error_expected(const struct scanner *scanner, const char *what)
{
	const char *at = scanner->at;
	size_t length = MAX(word_length(at), 1);

	if (!*at) {
		scan_error_set(scanner, at, EINVAL, "expected %s, but the text ends", what);
		return;
	}
	while (continues_character(at[length]))
		length++;
	scan_error_set(scanner, at, EINVAL, "expected %s, not '%.*s'", what,
		       (int)MIN(length, QUOTED_MAX), at);
}
