/* What a trampoline and the routines on texts and threads agree on. */
#pragma once

#include <stdint.h>

/* A text that has been measured is its address and its size, which has this bit if it is cut. */
#define TEXT_IS_CUT (UINT64_C(1) << 63)

/* The argument of measure_wide is the bytes of a unit, and maybe this. */
#define WIDE_ENDS_AT_NUL 8U

enum kernel_question {
	ASK_UID,
	ASK_CPU,
	ASK_NAME,
};
