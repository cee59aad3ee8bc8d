/* What a probe can name at a function, for listings. */
#pragma once

#include "base/vec.h"
#include "elf/types.h"
#include "sdtrace.h"

#define LISTED_MEMBERS_MAX 128

/* All zeroes is an empty list. It owns the texts of its items. */
struct listed_variables {
	struct sdtrace_variable *items;
	size_t count;
	size_t capacity;
};

/* Appends those of the function that starts at a link address. False if memory ran out. */
MUST_CHECK bool variables_list(struct object *object, uint64_t function,
			       struct listed_variables *out);

void listed_variables_free(struct listed_variables *list);
