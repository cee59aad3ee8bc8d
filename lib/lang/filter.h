/* A filter, as parsed: comparisons, each of which says where to go next. */
#pragma once

#include "ir/builder.h"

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

struct filter_test {
	struct filter_operand left, right;
	unsigned int holds_for; /* enum order */
	bool is_glob;		/* the right side is a pattern, and a match is ORDER_EQUAL */
	uint8_t if_true, if_false;
};

struct filter {
	struct filter_test tests[FILTER_MAX_TESTS];
	size_t test_count;
};
