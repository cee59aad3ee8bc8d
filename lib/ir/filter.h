/*
 * A filter: comparisons of a plan's fields, each of which says where to go next. The reader has the
 * last word on every hit. A site only drops those that its integers alone show to be unwanted.
 */
#pragma once

#include "ir/payload.h"

#define FILTER_MAX_TESTS 32
#define FILTER_MAX_FIELDS 8

/* A test names a later test by its index, or else ends the filter with one of these. */
#define FILTER_ACCEPT 254
#define FILTER_REJECT 255

enum filter_operand_kind {
	FILTER_LISTED,	 /* a field that the host gets too */
	FILTER_UNLISTED, /* a field that only the filter uses; these follow the listed ones */
	FILTER_CONSTANT,
};

struct filter_operand {
	enum filter_operand_kind kind;
	uint8_t index;
	struct sdtrace_field constant; /* the filter owns its data */
};

/* A comparison is the set of orders for which it holds. */
enum filter_order {
	ORDER_LESS = 1 << 0,
	ORDER_EQUAL = 1 << 1,
	ORDER_GREATER = 1 << 2,
	ORDER_NONE = 1 << 3, /* a NaN, or strings that differ */
};

struct filter_test {
	struct filter_operand left, right;
	unsigned int holds_for; /* enum filter_order */
	bool is_glob;		/* the right side is a pattern, and a match is ORDER_EQUAL */
	uint8_t if_true, if_false;
};

struct filter {
	struct filter_test tests[FILTER_MAX_TESTS];
	size_t test_count;
};

void filter_free(struct filter *filter);

/* The position in the plan of an operand that is not a constant. */
size_t filter_field_index(const struct filter_operand *operand, const struct plan *plan);

/* Gives the fetch for an operand. False unless it is an integer that is available. */
bool filter_integer(const struct filter_operand *operand, const struct plan *plan,
		    struct fetch *fetch, bool *is_signed);

enum filter_order integer_order(uint64_t left, bool left_signed, uint64_t right, bool right_signed);

/* Whether a site decides every test by itself. */
bool filter_is_all_integers(const struct filter *filter, const struct plan *plan);

/* Whether the filter's integer tests alone show that this hit is unwanted. */
bool filter_drops(const struct filter *filter, const struct plan *plan,
		  const struct capture_source *source);
