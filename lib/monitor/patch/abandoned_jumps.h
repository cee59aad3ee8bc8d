/* Taking out the jumps that a monitor has left behind when it was killed. */
#pragma once

#include "monitor/process/address_space.h"

/* `abandoned` has the chunks that were still in use then. The world must be stopped. */
void abandoned_jumps_undo(struct address_space *space, const struct arena *abandoned);

/* Writes the file's bytes over those at a runtime address. */
void abandoned_jumps_restore(const struct address_space *space, uint64_t address, size_t size);
