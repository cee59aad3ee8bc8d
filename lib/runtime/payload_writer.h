/* Writing a hit's payload from outside the target, in the layout that a trampoline writes. */
#pragma once

#include "ir/payload.h"

/* `out` has payload_max_size() bytes. Returns how many were used. */
size_t payload_capture(const struct plan *plan, size_t string_size,
		       const struct capture_source *source, uint64_t *out);
