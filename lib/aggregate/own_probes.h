/* The functions that tables probe for their own needs, in whichever file a target has them. */
#pragma once

#include "aggregate/feed.h"

/* Its probe has the field `address`, unless it frees `size` too, and for a reallocation `old`. */
struct allocator {
	const char *name;   /* for rows */
	const char *symbol; /* a pattern */
	const char *fields; /* and the filter */
	enum {
		ALLOCATOR_FREES,
		ALLOCATOR_ALLOCATES,
		ALLOCATOR_REALLOCATES,
	} effect;
	bool may_have_prefix; /* a program that brings its own jemalloc may rename it */
};

/* A function whose entry shows when calls end that will not return. */
struct witness_function {
	const char *symbol; /* a pattern, and its fields */
	enum witness witness;
	enum feed_role role;
};

/* Each list ends with a NULL symbol, or a NULL. */
extern const struct allocator allocators[];
extern const char *const allocator_prefixes[];
extern const struct witness_function witness_functions[];
