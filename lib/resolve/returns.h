/* The sites of function returns. */
#pragma once

#include "resolve/code_sites.h"

int resolve_returns(struct code_search *search);

/* Code that pairs its calls by itself: a part, or the tail calls that an inlined copy makes. */
struct lone_group {
	const char *name;
	const struct binary_function *function;
	const struct subject *subject; /* NULL if its entries have their sites already */
	uint64_t result_of;	       /* for plan_at_return() */
	uint32_t number;
};

int resolve_lone_group(struct code_search *search, const struct lone_group *lone);
