/* What the operations on numbers and texts compute. */
#pragma once

#include "ir/node.h"

/* A text may have been cut at the string size. All that is known then is that there is more. */
struct ir_text {
	const char *data;
	size_t size;
	bool is_cut;
};

enum verdict {
	VERDICT_NO,
	VERDICT_YES,
	VERDICT_UNKNOWN,
};

double float_of_bits(uint64_t bits, enum ir_kind kind);
uint64_t bits_of_double(double value);

/* Computes an IR_ARITHMETIC. False for a division by zero. */
MUST_CHECK bool operate(const struct ir_node *node, uint64_t a, uint64_t b, uint64_t *out);

enum order order_of_numbers(uint64_t a, enum ir_kind a_kind, uint64_t b, enum ir_kind b_kind);

enum verdict texts_are_equal(struct ir_text a, struct ir_text b);

/* `*` is any run of characters and `?` any one, in UTF-8. The pattern is never cut. */
enum verdict text_matches(struct ir_text text, struct ir_text pattern);

/*
 * Converts UTF-16 or UTF-32 to at most `most` bytes at `out`, and puts a NUL after them. A unit
 * that is no character becomes U+FFFD.
 */
struct ir_text text_to_utf8(struct ir_text wide, size_t unit, char *out, size_t most);
