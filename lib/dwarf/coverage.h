/* Which of a file's code has DWARF, and why some of it is missing. */
#pragma once

#include "elf/types.h"

/* Whether DWARF describes the function at an address, and so would show what it has inlined. */
bool object_describes(struct object *object, uint64_t link_address);

/*
 * Why split DWARF could not be had, as "the split DWARF in a.dwo is missing": for the code at an
 * address, or for any unit. NULL if nothing is missing.
 */
const char *object_missing_dwarf_at(struct object *object, uint64_t link_address);
const char *object_missing_dwarf(struct object *object);
