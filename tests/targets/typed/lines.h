#pragma once

#include "tell.h"

/* Tells what a probe on the line that it stands on has to carry. */
#define HERE(format, ...) \
	printf("[\"line:%s:%d\", {" format "}]\n", __FILE_NAME__, __LINE__, __VA_ARGS__)

static inline __attribute__((always_inline)) long twice(long value)
{
	long doubled = value * 2;

	HERE(INTEGER(value) INTEGER(doubled), value, doubled);
	return doubled + value;
}
