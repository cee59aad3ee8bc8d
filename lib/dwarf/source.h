/* Places in a program's source, which come from DWARF or from Go's own table. */
#pragma once

#include "dwarf/variables.h"

/*
 * A call that was inlined. The strings live as long as the object, and are NULL where DWARF does
 * not tell.
 */
struct inlined_call {
	const char *name;   /* of the function that was called; mangled, if it has such a name */
	const char *source; /* of the call */
	uint32_t line;
};

struct inlined_calls {
	struct inlined_call *items;
	size_t count;
	size_t capacity;
};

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
