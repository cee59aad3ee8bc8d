/* The versions of exported symbols. Like the loader, this module needs no section headers. */
#pragma once

#include "elf/types.h"

/* Returns the version of the entry of .dynsym at `index`, or NULL. */
const char *versions_find(struct object *object, uint32_t index, bool *is_default);
