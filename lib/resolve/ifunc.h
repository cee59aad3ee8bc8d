/* The functions that an IFUNC stands for. */
#pragma once

#include "resolve/code_sites.h"

/* Adds an IFUNC's implementations to the subjects, and sites that show which one it chooses. */
int ifunc_expand(struct code_search *search, const char *name, uint64_t resolver, uint64_t size);
