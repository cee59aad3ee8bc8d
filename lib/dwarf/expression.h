/* Translating a DWARF location expression into a fetch, as far as a fetch can follow it. */
#pragma once

#include "dwarf/internal.h"

/* `ops` is an expression of `attribute`. Returns NULL, or why it cannot be translated. */
const char *location_compute(const struct location_query *query, Dwarf_Attribute *attribute,
			     const Dwarf_Op *ops, size_t count, struct location *out);
