/* What the loader will write into a file's pointers. */
#pragma once

#include "elf/types.h"

/* Finds the link address that the pointer at `slot` will hold, if that lies in this file. */
bool object_pointer_at(struct object *object, uint64_t slot, uint64_t *out);

/* Lists the words that get the address of a function. A static program has some too. */
int object_function_slots(struct object *object, const struct function_slot **slots, size_t *count,
			  struct error *err);
