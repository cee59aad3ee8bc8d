/* The procedure call standard for arm64, and Go's register-based convention. */
#include "arch/convention.h"

#define X0 0
#define SP 31
#define V0 64
#define FOUR_FROM(first) (first), (first) + 1, (first) + 2, (first) + 3
#define EIGHT_FROM(first) FOUR_FROM(first), FOUR_FROM((first) + 4)
#define SIXTEEN_FROM(first) EIGHT_FROM(first), EIGHT_FROM((first) + 8)

const struct convention convention_aarch64 = {
	.integers = {8, {EIGHT_FROM(X0)}},
	.floats = {8, {EIGHT_FROM(V0)}},
	.integer_results = {2, {X0, X0 + 1}},
	.float_results = {4, {FOUR_FROM(V0)}},
	.stack_pointer = SP,
};

const struct convention convention_aarch64_go = {
	.integers = {16, {SIXTEEN_FROM(X0)}},
	.floats = {16, {SIXTEEN_FROM(V0)}},
	.integer_results = {16, {SIXTEEN_FROM(X0)}},
	.float_results = {16, {SIXTEEN_FROM(V0)}},
	.stack_pointer = SP,
	.argument_offset = 8, /* the caller keeps its return address at the bottom of its frame */
};
