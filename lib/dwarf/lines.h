/* The source lines of a file's code, from DWARF or from Go's own table. */
#pragma once

#include "elf/types.h"

/* Finds the source file and line of an instruction. */
bool object_line_at(struct object *object, uint64_t link_address, const char **source,
		    uint32_t *line);

/* Whether the file or its debug file has either kind of table. */
bool object_has_lines(struct object *object);

/*
 * Visits each row of the line tables that starts a statement. A path lives as long as the object.
 */
void object_each_statement(struct object *object,
			   void (*visit)(void *context, const char *path, uint32_t line),
			   void *context);
