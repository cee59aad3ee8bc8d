/*
 * Invariants that are checked at run time. assert() would end the host, or end the monitor with its
 * patches still in the targets. A failed CHECK only records an error. Whoever owns that error stops
 * tracing in the ordinary way, which restores the targets, and reports it.
 */
#pragma once

#include "base/error.h"

/* Evaluates to the condition. If that is false, it sets `*failure`, unless that is set already. */
#define CHECK(failure, condition) CHECK_THAT(failure, condition, "%s", #condition)

/* As CHECK, with a format that says what was found. */
#define CHECK_THAT(failure, condition, ...) \
	(likely(condition) ? true : (check_failed(failure, __func__, __VA_ARGS__), false))

void check_failed(struct error *failure, const char *function, const char *format, ...)
	PRINTF_LIKE(3, 4);
