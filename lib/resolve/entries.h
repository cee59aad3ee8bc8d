/* The sites of function entries. */
#pragma once

#include "resolve/code_sites.h"

int resolve_entries(struct code_search *search);

/* Adds the entry of f.part.0: a call of f, unless a ROLE_LOOP in its group says otherwise. */
int resolve_part_entry(struct code_search *search, const struct subject *part, uint32_t group);
