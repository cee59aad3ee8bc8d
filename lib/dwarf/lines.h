/* From a source line to the code that it became. */
#pragma once

#include "dwarf/variables.h"

struct line_place {
	struct code_place place;
	const char *source; /* its path; lives as long as the object */
	bool is_scattered; /* the line has code elsewhere too, and nothing says which part starts it
			    */
};

struct line_places {
	struct line_place *items;
	size_t count;
	size_t capacity;
};

struct source_line {
	bool (*matches)(const void *context, const char *path);
	const void *context;
	uint32_t line;
};

/* Finds where execution enters the line, in each function and each inlined copy; by address. */
int object_line_places(struct object *object, const struct source_line *wanted,
		       struct line_places *out, struct error *err);

/* From DWARF, or from Go's own table. */
bool object_has_lines(struct object *object);

/* Visits each row of the line tables that starts a statement. A path lives as long as the object.
 */
void object_each_statement(struct object *object,
			   void (*visit)(void *context, const char *path, uint32_t line),
			   void *context);
