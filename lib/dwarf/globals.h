/* Variables outside functions, by name. */
#pragma once

#include "dwarf/variables.h"

struct subprogram;

/* Gives the name of each variable outside functions, without its namespace. */
void object_each_global(struct object *object, void (*visit)(void *context, const char *name),
			void *context);

/*
 * Finds a global by DWARF, or else by its symbol, as the code at an address would see it. With an
 * address of 0, no source file's own come first. "parse.c::count" names that of one source file.
 */
void object_global(struct object *object, uint64_t link_address, const char *name,
		   struct variable *out);

/* For lib/dwarf: the two halves of that. `from` may be NULL. False if there is no such global. */
bool global_find(struct object *object, struct subprogram *from, const char *name,
		 struct variable *out);
bool global_find_symbol(struct object *object, const char *name, struct variable *out);
