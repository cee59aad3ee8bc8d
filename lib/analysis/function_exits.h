/* Following a function's code to its entry, its pieces and its exits. */
#pragma once

#include "analysis/binary_function.h"

/* `object` must be set, and the rest zeroes. Fails if the file is for another architecture. */
int functions_open(struct binary_functions *functions, struct error *err);
void functions_close(struct binary_functions *functions);

/*
 * Returns the function that starts at a link address, and analyses it if that is the first time.
 * `size` is 0 where it is not known. NULL if memory ran out.
 */
const struct binary_function *functions_get(struct binary_functions *functions, uint64_t start,
					    uint64_t size);
