/* The raw bytes of DWARF's sections, for what libdw does not read for us. */
#pragma once

#include "dwarf/internal.h"

/* Returns a section as libdw has decompressed it. `name` has no leading dot. */
struct cursor debug_section(Dwarf *dwarf, const char *name);
