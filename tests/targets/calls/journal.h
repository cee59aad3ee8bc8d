/* A target's own record of its calls, one line for each entry and return. tools/calls.py reads it.
 */
#pragma once

#include "../target.h"

/* Keeps the compiler from cloning a function or changing how it is called. */
#ifdef __clang__
#define PROBED __attribute__((noinline))
#else
#define PROBED __attribute__((noipa))
#endif

static NOINLINE UNUSED void note_entry(const char *function, long argument)
{
	say("%ld uprobe %s %ld", thread_id(), function, argument);
}

static NOINLINE UNUSED void note_return(const char *function, long argument, long value)
{
	say("%ld uretprobe %s %ld %ld", thread_id(), function, argument, value);
}

/* The argument, `n`, tells a function's calls apart. */
#define ENTER() note_entry(__func__, n)
#define RETURN(value)                             \
	do {                                      \
		long value_ = (value);            \
                                                  \
		note_return(__func__, n, value_); \
		return value_;                    \
	} while (0)
