/*
 * The registers of a frame, in a site's program. Those of the hit's own frame are at hand, and the
 * unwind tables tell where a caller's are. Each function gives an ir_fail() where they do not.
 */
#pragma once

#include "dwarf/internal.h"

ir_ref frame_register(const struct location_query *frame, struct ir *ir, uint16_t number);

/*
 * Gives what the frame returns to as a link address, which means nothing if it is in another file.
 */
ir_ref frame_return_address(const struct location_query *frame, struct ir *ir);
