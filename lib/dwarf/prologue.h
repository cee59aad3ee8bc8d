/* Where a function's stack frame is in place. Most of what DWARF says holds only there. */
#pragma once

#include "dwarf/internal.h"

/* Returns the link address at which the function's prologue ends. */
uint64_t subprogram_prologue_end(struct subprogram *subprogram);

/* Whether a register that the function uses as its frame base has been set up, and still is. */
bool frame_base_holds(const struct location_query *query, uint16_t number);
