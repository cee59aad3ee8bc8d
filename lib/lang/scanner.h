/* Reading probe text, and saying where it is wrong. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct scanner {
	const char *text;
	const char *at;
	struct error *err;
};

void scan_spaces(struct scanner *scanner);

/* Steps over spaces, and then over `wanted` if it is next. */
bool scan_char(struct scanner *scanner, char wanted);
bool scan_text(struct scanner *scanner, const char *wanted);

/* Steps over spaces, and gives the length of the identifier that follows without taking it. */
size_t scan_peek_word(struct scanner *scanner);

/* Steps over spaces, and then over the identifier `word` if it is next. */
bool scan_word(struct scanner *scanner, const char *word);

/* Takes a decimal number, or a hexadecimal one after "0x". */
int scan_number(struct scanner *scanner, uint64_t *out);

void scan_error_set(const struct scanner *scanner, const char *where, int code, const char *format,
		    ...) PRINTF_LIKE(4, 5);
void scan_error_expected(const struct scanner *scanner, const char *what);

/* These macros fail with a sentence that starts with "column N", counted in characters from 1. */
#define scan_fail(scanner, where, ...) \
	(scan_error_set(scanner, where, EINVAL, __VA_ARGS__), -EINVAL)
#define scan_unsupported(scanner, where, ...) \
	(scan_error_set(scanner, where, ENOTSUP, __VA_ARGS__), -ENOTSUP)
#define scan_expected(scanner, what) (scan_error_expected(scanner, what), -EINVAL)
