/* Lowering a DWARF location expression into a site's program. */
#pragma once

#include "dwarf/internal.h"

/* Returns NULL, or why the expression cannot be lowered, which lasts until the program changes. */
const char *location_compute(const struct location_query *query, struct expression_ops ops,
			     struct ir *ir, struct location *out);
