/* Variables outside functions, by name. */
#pragma once

#include "dwarf/variables.h"

struct subprogram;

/* Gives the name of each variable outside functions, without its namespace. */
void object_each_global(struct object *object, void (*visit)(void *context, const char *name),
			void *context);

/* Finds the global as code in `from`, which may be NULL, would see it. False if there is none. */
bool global_find(struct object *object, struct subprogram *from, const char *name,
		 struct variable *out);
