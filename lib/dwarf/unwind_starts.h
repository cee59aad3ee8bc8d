/* Where functions start in code that has neither symbols nor unwind tables to say so. */
#pragma once

#include "arch/code.h"
#include "elf/object.h"

struct start_list {
	uint64_t *items; /* link addresses, in order */
	size_t count;
	size_t capacity;
};

/* All zeroes is one that has not been searched. */
struct function_starts {
	struct start_list called;   /* and those that have a symbol */
	struct start_list possible; /* pointed to, or jumped to from afar: these may be labels */
	bool searched;
};

/* Decodes the file's code at the first call. Finds none if there is too much, or no memory. */
void function_starts_find(struct function_starts *starts, struct object *object,
			  struct decoder *decoder);
void function_starts_free(struct function_starts *starts);

/* From the last start at or before the address, or 0, to the next one, or UINT64_MAX. */
struct code_range start_list_around(const struct start_list *list, uint64_t link_address);
