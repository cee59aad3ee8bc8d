/* Taking a type apart into the scalars by which a calling convention classifies it. */
#pragma once

#include "dwarf/internal.h"

/* Lays out the type that `die` declares. Returns false if DWARF does not tell enough. */
bool type_layout(Dwarf_Die *die, const struct unit *unit, struct value_layout *out);
