/* Source lines and inlined calls from Go's own table, for code that no DWARF describes. */
#pragma once

#include "dwarf/inlines.h"
#include "dwarf/lines.h"

/* Each does what its namesake with "object_" does. Those that append are false for want of memory.
 */
bool go_line_at(struct object *object, uint64_t link_address, const char **source, uint32_t *line);
MUST_CHECK bool go_inlined_calls(struct object *object, uint64_t link_address,
				 struct inlined_calls *out);
MUST_CHECK bool go_line_places(struct object *object, const struct source_line *wanted,
			       struct line_places *out);
void go_each_statement(struct object *object,
		       void (*visit)(void *context, const char *path, uint32_t line),
		       void *context);
