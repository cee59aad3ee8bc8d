/* The System V convention for x86-64, and Go's register-based one. */
#include "arch/convention.h"

/* clang-format off */
enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11 };
/* clang-format on */

#define XMM(n) (17 + (n))
#define XMM0_TO_7 XMM(0), XMM(1), XMM(2), XMM(3), XMM(4), XMM(5), XMM(6), XMM(7)
#define XMM0_TO_14 XMM0_TO_7, XMM(8), XMM(9), XMM(10), XMM(11), XMM(12), XMM(13), XMM(14)
#define GO_INTEGERS RAX, RBX, RCX, RDI, RSI, R8, R9, R10, R11

const struct convention convention_x86_64 = {
	.integers = {6, {RDI, RSI, RDX, RCX, R8, R9}},
	.floats = {8, {XMM0_TO_7}},
	.integer_results = {2, {RAX, RDX}},
	.float_results = {2, {XMM(0), XMM(1)}},
	.stack_pointer = RSP,
	.frame_offset = 8,
	.argument_offset = 8,
};

const struct convention convention_x86_64_go = {
	.integers = {9, {GO_INTEGERS}},
	.floats = {15, {XMM0_TO_14}},
	.integer_results = {9, {GO_INTEGERS}},
	.float_results = {15, {XMM0_TO_14}},
	.stack_pointer = RSP,
	.frame_offset = 8,
	.argument_offset = 8,
};
