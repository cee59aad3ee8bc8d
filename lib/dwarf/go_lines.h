/* Source lines and inlined calls from Go's own table, for code that no DWARF describes. */
#pragma once

#include "dwarf/source.h"

/*
 * Each function here does, from Go's table, what the one with "object_" in place of "go_" does from
 * DWARF. Those that append return false if memory ran out.
 */
bool go_line_at(struct object *object, uint64_t link_address, const char **source, uint32_t *line);
MUST_CHECK bool go_inlined_calls(struct object *object, uint64_t link_address,
				 struct inlined_calls *out);
MUST_CHECK bool go_line_places(struct object *object, const struct source_line *wanted,
			       struct line_places *out);
void go_each_statement(struct object *object,
		       void (*visit)(void *context, const char *path, uint32_t line),
		       void *context);

/* Whether Go's table covers the code at an address, and so shows what was inlined there. */
bool object_go_table_covers(struct object *object, uint64_t link_address);

/* Whether Go's table shows an inlined copy of `name`, in code that no DWARF describes. */
bool object_go_table_inlines(struct object *object, const char *name);
