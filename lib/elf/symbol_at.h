/* The symbol at any address of a file, of code or of data. */
#pragma once

#include "elf/types.h"

/*
 * Finds the function, or else the smallest variable, that covers the address. It may take a scan.
 */
bool object_symbol_at(struct object *object, uint64_t link_address, struct symbol *out);
