/* sdt-trace --check: which backends work here. */
#pragma once

#include "sdt-trace/options/options.h"

/* Prints a line for each backend, or for the chosen one. Returns whether any of them works. */
bool check_backends(const struct options *options);
