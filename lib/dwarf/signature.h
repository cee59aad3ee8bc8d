/* A function's type as text, in the spelling of C or of Go. */
#pragma once

#include "elf/types.h"

struct subprogram;

/*
 * Returns text such as "int (const char *name, ...)", which the caller frees. NULL if DWARF does
 * not describe the function at that address, or if memory ran out.
 */
char *object_function_signature(struct object *object, uint64_t link_address);
char *subprogram_signature(struct subprogram *subprogram);
