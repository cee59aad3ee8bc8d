/* Lowering a DWARF location expression into a site's program. */
#pragma once

#include "dwarf/internal.h"

/* Some operations of an attribute, with no DW_OP_piece among them. */
struct expression_ops {
	Dwarf_Attribute *attribute;
	const Dwarf_Op *items;
	size_t count;
	bool is_wide; /* what they describe has at least 8 bytes */
};

/* Returns NULL, or why the expression cannot be lowered, which lasts until the program changes. */
const char *location_compute(const struct location_query *query, struct expression_ops ops,
			     struct ir *ir, struct location *out);
