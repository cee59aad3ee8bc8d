/* Finding the end of a function that neither its symbol nor an unwind entry gives a size. */
#pragma once

#include "analysis/binary_function.h"

/* Returns false if the code does not show the end for certain. */
bool functions_find_extent(struct binary_functions *functions, uint64_t start,
			   struct code_range *out);
