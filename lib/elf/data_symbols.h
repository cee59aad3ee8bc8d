/* Where a file's global variables are at run time, as its symbols and relocations tell. */
#pragma once

#include "elf/types.h"

/*
 * Makes `out` the address of the variable that is linked at an address, or refuses it. A copy
 * relocation can move a library's variable into the program, so this goes through the GOT if the
 * file's own code does.
 */
void object_data_address(struct object *object, uint64_t link_address, struct operand *out);

/* Finds a variable by its symbol, as an unsigned number of any size. False if there is none. */
bool object_data_symbol(struct object *object, const char *name, struct operand *out);

/* Gives the name of each symbol that may be a variable. */
void object_each_data_symbol(struct object *object, void (*visit)(void *context, const char *name),
			     void *context);
