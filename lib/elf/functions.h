/* The symbols that name a file's functions, from the file itself and from its debug file. */
#pragma once

#include "elf/demangle.h"
#include "elf/names.h"
#include "elf/object.h"

struct function_symbol {
	struct symbol symbol;
	struct name_parts name; /* with the version, from wherever the file keeps it */
	bool is_local;
	bool is_ifunc;
	bool is_static; /* it was local even before it was linked */
};

/* A visitor returns 0 to go on. */
typedef int function_visitor(void *context, const struct function_symbol *function);

/*
 * Visits the functions that have code here, or with `name` only those that share its name_key().
 * Several tables may give the same function. Returns the first result that is not 0.
 */
int object_each_function(struct object *object, const char *name, function_visitor *visit,
			 void *context, struct error *err);

/* Visits all functions, and is quicker since it gives only their `symbol`. */
int object_each_function_place(struct object *object, function_visitor *visit, void *context);

/* Visits all functions but those whose names are mangled and lack one of the clues. */
int object_each_function_like(struct object *object, const struct clues *clues,
			      function_visitor *visit, void *context, struct error *err);

/* Visits the functions whose symbols begin with the prefix. */
int object_each_function_from(struct object *object, struct span prefix, function_visitor *visit,
			      void *context, struct error *err);

/* Visits the functions whose names make them a FUNCTION_PART. */
int object_each_part(struct object *object, function_visitor *visit, void *context,
		     struct error *err);

/* Whether only the exported functions have names, in the file and in its debug file. */
bool object_is_stripped(struct object *object);
