/* Where a function's stack frame is in place. Most of what DWARF says holds only there. */
#pragma once

#include "dwarf/internal.h"

/* Returns the link address at which the function's prologue ends. */
uint64_t subprogram_prologue_end(struct subprogram *subprogram);

/*
 * Whether the code has just changed the register by which the unwind tables find the frame, and
 * they have not followed. For arm64, clang before 15 describes neither an epilogue nor half a
 * prologue.
 */
bool frame_table_lags(const struct location_query *query, uint16_t number);

/* Whether a register that the function uses as its frame base has been set up, and still is. */
bool frame_base_holds(const struct location_query *query, uint16_t number);
