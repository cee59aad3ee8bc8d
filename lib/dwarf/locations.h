/* Where a variable is at one point of a function, and whether DWARF can be believed there. */
#pragma once

#include "dwarf/internal.h"

/* Finds `size` bytes at `offset` in a variable. Returns NULL, or why their place is not known. */
const char *location_find(const struct location_query *query, Dwarf_Die *die, size_t offset,
			  size_t size, struct location *out);

/* Declares a variable and completes it from its location. */
void variable_locate(const struct location_query *query, Dwarf_Die *die, struct variable *out);
