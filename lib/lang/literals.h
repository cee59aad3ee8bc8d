/* The numbers and the quoted text of expressions. */
#pragma once

#include "ir/node.h"
#include "lang/scanner.h"

struct number_literal {
	uint64_t bits;
	enum ir_kind kind; /* IR_DOUBLE, or an integer: signed, unless it is too large for that */
};

/* Takes a number with its unit, if it has one. It starts with a digit, or with '-' and a digit. */
int scan_literal(struct scanner *scanner, struct number_literal *out);

/* Steps from an opening quote to after the closing one. */
int scan_quoted(struct scanner *scanner);

/* Decodes the string that scan_quoted() has found at `quote`. `out` has room for it as written. */
int decode_string(const struct scanner *scanner, const char *quote, char *out, size_t *size);
